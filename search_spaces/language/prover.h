// Proves that subscripts stay in range.
#pragma once

#include <span>
#include <vector>

#include "search_spaces/expr.h"

namespace hone {

// A condition known to have a value, as inside a branch of `select`.
struct Assumption {
  Expr condition;
  bool value = true;
};

// Whether `claim` >= 0 at every integer point of `ranges` where the assumptions hold. Only their affine
// parts count. False means "not shown": the proof is sound, and gives up on very large systems.
bool ProveNonNegative(const Index& claim, std::span<const Interval> ranges,
                      std::span<const Assumption> assumptions = {});

}  // namespace hone
