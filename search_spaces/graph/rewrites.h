// Changes to the stage graph that keep its results. Each returns false, and changes nothing, where it
// is not legal. Stages are named by the tensor they write.
#pragma once

#include <cstdint>

#include "search_spaces/graph/stage_graph.h"

namespace hone {

// Computes a temporary where it is read. It saves the temporary's memory traffic and costs any
// recomputation. Not legal under `pad`. A stage with reductions must have one consumer that reads each
// element once, outside its own reductions: the consumer becomes its epilogue.
bool InlineStage(StageGraph& graph, int tensor);

// Sums a stage's one reduction in `parts` pieces of its longest axis, which threads can share, and
// then combines the pieces in a fixed order. It costs a temporary and a second pass.
bool SplitReduction(StageGraph& graph, int tensor, int64_t parts);

// Makes one axis of `axis` and the next. Longer axes have fewer tails and share out better among
// threads. Unless every access runs through both as through one, addresses then take a division; with
// `seamless_only` that is refused.
bool FuseAxes(StageGraph& graph, int tensor, int axis, bool seamless_only = false);

// The longest of the axes that the stage reduces over, or -1.
int LongestReductionAxis(const Stage& stage);

}  // namespace hone
