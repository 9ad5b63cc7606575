#include "search_spaces/legality.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "search_spaces/arithmetic.h"
#include "search_spaces/graph/rewrites.h"
#include "search_spaces/input_limits.h"

namespace hone {
namespace {

constexpr int kMaxLevels = 6;

void Require(bool holds, std::string_view rule) {
  if (!holds) Fail("the schedule is not legal for this workload and target: {}", rule);
}

bool InRange(int64_t value, int64_t low, int64_t high) { return value >= low && value <= high; }

StageGraph RewrittenGraph(const Program& program, const Rewrites& rewrites) {
  StageGraph graph = BuildStageGraph(program);
  for (const int tensor : rewrites.inlined) Require(InlineStage(graph, tensor), "a stage cannot be inlined");
  Require(Count(rewrites.split_reductions) <= kMaxTensors, "too many split reductions");
  for (const auto& [tensor, parts] : rewrites.split_reductions) {
    Require(parts <= kMaxThreads && SplitReduction(graph, tensor, parts), "a reduction cannot be split");
  }
  for (const auto& [tensor, axis] : rewrites.fused_axes)
    Require(FuseAxes(graph, tensor, axis), "axes cannot be fused");
  return graph;
}

void CheckLevels(const Stage& stage, const StageSchedule& schedule) {
  const std::vector<TileLevel>& levels = schedule.levels;
  Require(InRange(Count(levels), 1, kMaxLevels), "a stage has 1 to 6 levels");
  std::vector<int> axes(stage.axes.size());
  std::iota(axes.begin(), axes.end(), 0);
  for (int i = Count(levels) - 1; i >= 0; --i) {
    const TileLevel& level = levels[i];
    Require(level.sizes.size() == axes.size() && std::ranges::is_permutation(level.order, axes),
            "a level sizes and orders every axis once");
    Require((level.binding == Binding::kUnrolled) == (i == Count(levels) - 1),
            "the last level, alone, is unrolled");
    const bool threaded = level.binding == Binding::kCpuThread;
    Require(!threaded || (i == 0 && schedule.host < 0), "only the first level of a whole stage is threaded");
    for (const int axis : axes) {
      const int64_t size = level.sizes[axis];
      const int64_t extent = stage.axes[axis].extent;
      Require(InRange(size, 1, extent + kMaxTileVectors * 64),
              "a tile is positive, and not far larger than its axis");
      Require(size >= extent || size % levels.back().sizes[axis] == 0,
              "a tile is a multiple of the register tile");
      Require(!threaded || stage.IsSpatial(axis) || size >= extent, "threads do not share a reduction");
    }
  }
  Require(std::ranges::is_partitioned(levels.back().order, [&](int axis) { return stage.IsSpatial(axis); }),
          "the loops of a reduction are innermost");
}

void CheckRegisterTile(const Stage& stage, const StageSchedule& schedule, const Target& target) {
  const int vector_axis = schedule.vector_axis;
  Require(InRange(vector_axis, -1, Count(stage.axes) - 1) && (vector_axis >= 0) == (schedule.lanes > 1),
          "vector code has an axis, and scalar code has none");
  Require(InRange(schedule.lanes, 1, target.isa->vector_bytes / WidestBytes(stage)) &&
              std::has_single_bit(static_cast<unsigned>(schedule.lanes)),
          "lanes are a power of two that fits the target's vectors");
  double vectors = 1;
  double unrolled = 1;
  for (int axis = 0; axis < Count(stage.axes); ++axis) {
    const int64_t step = axis == vector_axis ? schedule.lanes : 1;
    const int64_t size = schedule.levels.back().sizes[axis];
    Require(size % step == 0, "the register tile is a whole number of vectors");
    (stage.IsSpatial(axis) ? vectors : unrolled) *= static_cast<double>(CeilDiv(size, step));
  }
  Require(InRange(schedule.accumulators, 1, 16) && schedule.accumulators <= unrolled,
          "each accumulator takes at least one unrolled term");
  const double cost = vectors * (unrolled * static_cast<double>(TermCost(stage)) +
                                 (schedule.rolled_epilogue ? 1 : static_cast<double>(Cost(stage.value))));
  Require(vectors * schedule.accumulators <= kMaxTileVectors &&
              (vectors * unrolled == 1 || cost <= kMaxUnrolledCost),
          "the register tile is too large");
  Require(!schedule.rolled_epilogue || !stage.reductions.empty(), "only a reduction has an epilogue");
}

void CheckStagings(const StageGraph& graph, const Stage& stage, const StageSchedule& schedule) {
  const std::vector<Expr> operands = Operands(stage);
  const int levels = Count(schedule.levels) + (schedule.host >= 0 ? schedule.host_level + 1 : 0);
  int last = -1;
  for (const Staging& staging : schedule.stagings) {
    Require(InRange(staging.operand, last + 1, Count(operands) - 1),
            "operands are staged once each, in order");
    last = staging.operand;
    const Node& operand = *operands[staging.operand];
    Require(CanStage(graph, stage, operand), "the operand cannot be staged");
    Require(staging.memory != Memory::kConstant || graph.tensors[operand.id].role == Role::kConstant,
            "only a const input is staged ahead of the run");
    Require(InRange(staging.level, 0, staging.memory == Memory::kThread ? levels - 2 : 0),
            "an operand is staged above the register tile");
  }
}

void CheckGroup(const ScheduledGraph& scheduled, const Group& group) {
  const Stage& host = scheduled.graph.stages[group.host];
  const std::vector<TileLevel>& host_levels = scheduled.stages[group.host].levels;
  const int host_level = scheduled.stages[group.axes.begin()->first].host_level;
  for (const auto& [member, axes] : group.axes) {
    const StageSchedule& schedule = scheduled.stages[member];
    if (group.axes.size() == 1) return;
    Require(member == group.host || schedule.host_level == host_level,
            "a host has all its members at one level");
    for (const TileLevel& level : std::span(host_levels).first(host_level + 1)) {
      for (int axis = 0; axis < Count(host.axes); ++axis) {
        if (level.sizes[axis] >= host.axes[axis].extent) continue;
        Require((group.tied >> axis & 1) != 0, "above its members a host cuts only tied axes");
        Require(level.sizes[axis] % schedule.levels.back().sizes[axes[axis]] == 0,
                "a host's tile is a multiple of its members' register tiles");
      }
    }
    const std::vector<Expr> operands = Operands(scheduled.graph.stages[member]);
    for (const Staging& staging : schedule.stagings) {
      const bool early = staging.memory != Memory::kThread || staging.level <= host_level;
      Require(!early || !group.axes.contains(scheduled.graph.Producer(operands[staging.operand]->id)),
              "an operand is staged after it is computed");
    }
  }
}

std::vector<Group> FormGroups(const StageGraph& graph, const std::vector<StageSchedule>& stages) {
  std::vector<Group> groups;
  for (int stage = Count(stages) - 1; stage >= 0; --stage) {
    const StageSchedule& schedule = stages[stage];
    if (schedule.host == -1) {
      Require(schedule.host_level == 0, "a whole stage has no host level");
      groups.push_back(StartGroup(graph, stage));
      continue;
    }
    const auto group = std::ranges::find(groups, schedule.host, &Group::host);
    Require(group != groups.end() && JoinGroup(graph, stage, *group),
            "a stage cannot be computed in its host's tiles");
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
  for (size_t i = 0; i < graph.stages.size(); ++i) {
    CheckLevels(graph.stages[i], schedule.stages[i]);
    CheckRegisterTile(graph.stages[i], schedule.stages[i], target);
    CheckStagings(graph, graph.stages[i], schedule.stages[i]);
  }
  for (const Group& group : scheduled.groups) CheckGroup(scheduled, group);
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
