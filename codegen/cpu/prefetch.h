#pragma once

#include <vector>

#include "codegen/tile_evaluator.h"

namespace hone {

// Asks, once for each cache line, for what the views' vectors of `tile` will be when the loop along
// `moving_axis` has covered about `distance_bytes` more. Views of a thread's own buffers are in cache
// already.
void EmitPrefetches(ir::Builder& builder, const std::vector<const View*>& views, const Tile& tile,
                    int moving_axis, int64_t distance_bytes);

}  // namespace hone
