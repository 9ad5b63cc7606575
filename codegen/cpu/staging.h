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
// For a dot-product instruction an element is a word that holds a group of the last axis.
struct StagingPlan {
  ScalarType type = ScalarType::kF32;
  int64_t elements = 0;
  View view;                     // over the copy's axes; its buffer is left for the caller
  std::vector<Index> copy_axes;  // in terms of the nest's

  // An elementwise stage over the same axes, whose value is the operand.
  Stage copy;
  StageSchedule schedule;
  std::vector<Span> box;
  Views sources;
};

// For the part of operand number `position`, of `type`, inside the nest's box. The copy is shared among
// `threads`.
StagingPlan PlanStaging(const Nest& nest, int position, ScalarType type, int threads);

// A row length of at least `elements`, chosen so that consecutive rows fall in different cache sets.
int64_t PaddedRowLength(int64_t elements, ScalarType type);

}  // namespace hone
