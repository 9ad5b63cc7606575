#pragma once

#include <vector>

#include "search_spaces/graph/group.h"
#include "search_spaces/schedule.h"
#include "search_spaces/target.h"

namespace hone {

// The most instructions one register tile may unroll to, beyond a single copy of the stage.
inline constexpr int64_t kMaxUnrolledCost = 4096;
inline constexpr int64_t kMaxTileVectors = 256;

// A schedule that is known to be legal, with the graph it applies to. Only this is ever lowered.
struct ScheduledGraph {
  StageGraph graph;
  std::vector<StageSchedule> stages;
  std::vector<Group> groups;  // in the order they run
};

// Throws Error, with the rule that is broken, unless `schedule` is legal for the program and target.
// Any value is safe to pass: schedules come from files.
ScheduledGraph ApplySchedule(const Program& program, const Target& target, const Schedule& schedule);

// Whether a copy of the operand is no larger than the operand, and can be made without masks.
bool CanStage(const StageGraph& graph, const Stage& stage, const Node& operand);

// The bytes of the widest type that the stage computes in.
int WidestBytes(const Stage& stage);

// The cost of accumulating one term of each reduction.
int64_t TermCost(const Stage& stage);

}  // namespace hone
