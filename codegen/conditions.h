// The affine conditions of a stage, each an Index over its axes that holds where it is at least 0.
#pragma once

#include <vector>

#include "search_spaces/graph/group.h"

namespace hone {

// Those of guarded loads and of comparisons, each once.
std::vector<Index> AllConditions(const Stage& stage);

// Where one of these fails, the stage's value does not use its reductions.
std::vector<Index> ResultConditions(const Stage& stage);

// Where one of these fails, the reduction's term is its identity and may be dropped.
std::vector<Index> TermConditions(const Reduction& reduction);

// For the host's tile of `sizes` at `starts`: from any of these steps on, a mask makes every term of the
// group's online reduction -inf, so they may be dropped.
std::vector<Index> UnmaskedSteps(const StageGraph& graph, const Group& group, std::span<const Index> starts,
                                 std::span<const int64_t> sizes, int64_t step);

}  // namespace hone
