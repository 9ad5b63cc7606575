// The layout of an operand's copy, and the stage that fills it.
#pragma once

#include <cstdint>
#include <vector>

#include "codegen/cpu/nest.h"

namespace hone {

// An operand that runs along a spatial vector axis is laid out in panels, one register tile wide:
//
//   [other spatial axes][vector axis / tile][reduction axes][vector axis % tile]
//
// so that the steps of one tile read consecutive memory. The last panel is padded with zeros. Any other
// operand keeps the order of its axes, with the vector axis last, and rows that start on cache lines.
struct StagingPlan {
  int64_t elements = 0;
  View view;  // its buffer is left for the caller

  // An elementwise stage over the same axes, whose value is the operand.
  Stage copy;
  StageSchedule schedule;
  std::vector<Span> box;
};

// For the part of `operand` inside the nest's box. The copy is shared among `threads`.
StagingPlan PlanStaging(const Nest& nest, const Expr& operand, ScalarType type, int threads);

// A row length of at least `elements`, chosen so that consecutive rows fall in different cache sets.
int64_t PaddedRowLength(int64_t elements, ScalarType type);

}  // namespace hone
