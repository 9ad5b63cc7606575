// Runs a strategy on a recorded space, in place of a device.
#pragma once

#include <string>
#include <vector>

#include "results/recording.h"

namespace hone {

// The entries that the strategy visits, in order: `trials` of them, or all. It learns each one's time
// only by visiting it.
std::vector<size_t> Replay(const RecordedSearch& recording, const std::string& strategy, uint64_t seed,
                           int64_t trials);

}  // namespace hone
