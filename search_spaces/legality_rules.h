// The parts of ApplySchedule that differ between kinds of target.
#pragma once

#include "search_spaces/error.h"
#include "search_spaces/legality.h"

namespace hone {

inline void Require(bool holds, std::string_view rule) {
  if (!holds) Fail("the schedule is not legal for this workload and target: {}", rule);
}

inline bool InRange(int64_t value, int64_t low, int64_t high) { return value >= low && value <= high; }

// Levels, axes and operands are already known to be in range.
void CheckForCpu(const ScheduledGraph& scheduled, const Target& target);
void CheckForGpu(const ScheduledGraph& scheduled, const Target& target);

}  // namespace hone
