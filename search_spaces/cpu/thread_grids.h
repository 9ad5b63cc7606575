// Ways to share a stage's tiles among threads.
#pragma once

#include <cstdint>
#include <vector>

#include "search_spaces/graph/access_pattern.h"

namespace hone {

// Tile sizes, for every axis of the stage, that give `threads` threads about equal work, with the least
// imbalance and memory traffic first. `grains` are the sizes that each axis must be cut in multiples
// of; an axis whose grain is its extent is not cut. Empty if nothing can be cut.
std::vector<std::vector<int64_t>> ListThreadGrids(const Stage& stage, const AccessPattern& pattern,
                                                  const std::vector<int64_t>& grains, int threads);

}  // namespace hone
