#include "search_spaces/legality.h"

#include <algorithm>
#include <bit>

#include "search_spaces/arithmetic.h"
#include "search_spaces/graph/online.h"
#include "search_spaces/graph/rewrites.h"
#include "search_spaces/graph/verifier.h"
#include "search_spaces/input_limits.h"
#include "search_spaces/legality_rules.h"

namespace hone {
namespace {

constexpr int kMaxLevels = 6;
constexpr int64_t kMostOverhang = 1 << 17;
// The spaces keep to kMostOnlineSteps. A stored schedule may take this many, which cost 1e-5 in f32.
constexpr int64_t kMostLegalSteps = 4 * kMostOnlineSteps;

void RequireSound(const std::optional<std::string>& fault) {
  if (fault) Fail("the schedule would give wrong results, which is a bug in hone: {}", *fault);
}

StageGraph RewrittenGraph(const Program& program, const Rewrites& rewrites) {
  StageGraph graph = BuildStageGraph(program);
  RequireSound(FindFault(graph));
  const auto verify = [&](bool applied, std::string_view refusal) {
    Require(applied, refusal);
    RequireSound(FindFault(graph));
  };
  for (const int tensor : rewrites.inlined) verify(InlineStage(graph, tensor), "a stage cannot be inlined");
  for (const int tensor : rewrites.online) verify(MakeOnline(graph, tensor), "a reduction cannot run online");
  Require(Count(rewrites.split_reductions) <= kMaxTensors, "too many split reductions");
  for (const auto& [tensor, parts] : rewrites.split_reductions) {
    verify(parts <= kMaxThreads && SplitReduction(graph, tensor, parts), "a reduction cannot be split");
  }
  for (const auto& [tensor, axis] : rewrites.fused_axes)
    verify(FuseAxes(graph, tensor, axis), "axes cannot be fused");
  return graph;
}

// What holds on every kind of target.
void CheckShape(const Stage& stage, const StageSchedule& schedule) {
  Require(InRange(Count(schedule.levels), 1, kMaxLevels), "a stage has 1 to 6 levels");
  const TileLevel whole = MakeLevel(Binding::kSerial, stage.Extents());
  for (const TileLevel& level : schedule.levels) {
    Require(level.sizes.size() == whole.sizes.size() && std::ranges::is_permutation(level.order, whole.order),
            "a level sizes and orders every axis once");
    for (const int axis : whole.order) {
      Require(InRange(level.sizes[axis], 1, whole.sizes[axis] + kMostOverhang),
              "a tile is positive, and not far larger than its axis");
    }
  }
  Require(InRange(schedule.vector_axis, -1, Count(stage.axes) - 1) &&
              (schedule.vector_axis >= 0) == (schedule.lanes > 1),
          "vector code has an axis, and scalar code has none");
  Require(schedule.lanes > 0 && std::has_single_bit(static_cast<unsigned>(schedule.lanes)),
          "lanes are a power of two");
  int last = -1;
  for (const Staging& staging : schedule.stagings) {
    Require(InRange(staging.operand, last + 1, Count(Operands(stage)) - 1),
            "operands are staged once each, in order");
    last = staging.operand;
  }
}

std::vector<Group> FormGroups(const StageGraph& graph, const std::vector<StageSchedule>& stages) {
  std::vector<Group> groups;
  for (int stage = Count(stages) - 1; stage >= 0; --stage) {
    const StageSchedule& schedule = stages[stage];
    const int64_t stepped = graph.SteppedExtent(stage);
    Require(
        stepped == 0 ? schedule.online_step == 0 : InRange(schedule.online_step, 1, stepped + kMostOverhang),
        "the host of an online reduction, alone, has a step");
    Require(stepped <= kMostLegalSteps * schedule.online_step, "an online sum of so many steps would drift");
    if (schedule.host == -1) {
      Require(!graph.stages[stage].stepping, "an online reduction runs in its host's tiles");
      Require(schedule.host_level == 0, "a whole stage has no host level");
      groups.push_back(StartGroup(graph, stage));
      continue;
    }
    const auto group = std::ranges::find(groups, schedule.host, &Group::host);
    Require(group != groups.end() && JoinGroup(graph, stage, *group),
            "a stage cannot be computed in its host's tiles");
    Require(schedule.launch == LaunchSchedule(), "only a whole stage is launched");
    Require(InRange(schedule.host_level, 0, Count(stages[schedule.host].levels) - 2),
            "a stage is computed above its host's register tile");
  }
  std::ranges::reverse(groups);
  return groups;
}

}  // namespace

ScheduledGraph ApplySchedule(const Program& program, const Target& target, const Schedule& schedule) {
  ScheduledGraph scheduled{RewrittenGraph(program, schedule.rewrites), schedule.stages, {}};
  const StageGraph& graph = scheduled.graph;
  Require(schedule.stages.size() == graph.stages.size(), "it has another number of stages");
  scheduled.groups = FormGroups(graph, schedule.stages);
  RequireSound(FindFault(graph, scheduled.groups));
  for (size_t i = 0; i < graph.stages.size(); ++i) CheckShape(graph.stages[i], schedule.stages[i]);
  target.IsGpu() ? CheckForGpu(scheduled, target) : CheckForCpu(scheduled, target);
  return scheduled;
}

bool CanStage(const StageGraph& graph, const Stage& stage, const Node& operand) {
  const double points = stage.Points(operand.axis_mask);
  return operand.guards.empty() && points > 1 &&
         points <= static_cast<double>(graph.tensors[operand.id].Elements());
}

int WidestBytes(const Stage& stage) {
  int bytes = Bytes(ScalarType::kF32);
  ForEachNode(stage, [&](const Expr& node) { bytes = std::max(bytes, Bytes(node->type)); });
  return bytes;
}

int64_t TermCost(const Stage& stage) {
  int64_t cost = 0;
  for (const Reduction& reduction : stage.reductions) cost += Cost(reduction.term) + 1;
  return cost;
}

}  // namespace hone
