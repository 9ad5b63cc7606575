// One stage, part of the way down its loops.
#pragma once

#include <cstdint>
#include <vector>

#include "codegen/view.h"
#include "search_spaces/cpu/dot_roles.h"
#include "search_spaces/graph/stage_graph.h"
#include "search_spaces/schedule.h"

namespace hone {

// The part of an axis that the current tile covers.
struct Span {
  Index start;
  std::vector<Index> ends;  // it stops at the least of these
  int64_t size = 0;         // its length, but for a tail
  int64_t grain = 0;        // the start, and any end but the axis's own, are multiples of this; 0 if uncut

  static Span Whole(int64_t extent) { return {0, {extent}, extent, 0}; }
  bool IsCut() const { return grain != 0; }
};

struct Nest {
  const Stage* stage = nullptr;
  const StageSchedule* schedule = nullptr;
  std::optional<DotRoles> dot;
  std::vector<Span> box;  // for each axis
  Views views;
  View output;
  std::optional<View> host_output;  // where the host will store this stage's points, if it has their shape
  std::vector<View> partials;       // where each reduction waits between cache tiles; empty if it never does
};

}  // namespace hone
