#include <algorithm>

#include "search_spaces/arithmetic.h"
#include "search_spaces/cpu/dot_roles.h"
#include "search_spaces/legality_rules.h"

namespace hone {
namespace {

constexpr int kMaxPrefetchDistance = 1 << 24;

void CheckLevels(const Stage& stage, const StageSchedule& schedule) {
  const std::vector<TileLevel>& levels = schedule.levels;
  for (int i = Count(levels) - 1; i >= 0; --i) {
    const TileLevel& level = levels[i];
    Require(level.binding <= Binding::kUnrolled, "a CPU has no blocks, warps or GPU threads");
    Require((level.binding == Binding::kUnrolled) == (i == Count(levels) - 1),
            "the last level, alone, is unrolled");
    const bool threaded = level.binding == Binding::kCpuThread;
    Require(!threaded || (i == 0 && schedule.host < 0), "only the first level of a whole stage is threaded");
    for (const int axis : level.order) {
      const int64_t size = level.sizes[axis];
      const int64_t extent = stage.axes[axis].extent;

      Require(size >= extent || size % levels.back().sizes[axis] == 0,
              "a tile is a multiple of the register tile");
      Require(!threaded || stage.IsSpatial(axis) || size >= extent, "threads do not share a reduction");
    }
  }
  Require(std::ranges::is_partitioned(levels.back().order, [&](int axis) { return stage.IsSpatial(axis); }),
          "the loops of a reduction are innermost");
}

// Returns how many points of the last axis one instruction takes.
int CheckDot(const StageGraph& graph, const Stage& stage, const StageSchedule& schedule,
             const Target& target) {
  if (schedule.instruction != Instruction::kDot) return 1;
  const std::optional<DotRoles> roles = FindDotRoles(graph, stage, schedule.vector_axis, target.hardware);
  Require(roles && schedule.lanes >= 4, "the target has a dot-product instruction for the term");
  Require(std::ranges::count(schedule.stagings, roles->vector, &Staging::operand) == 1,
          "a dot product's vector operand is staged");
  return roles->instruction->Group();
}

void CheckRegisterTile(const Stage& stage, const StageSchedule& schedule, const Target& target, int group) {
  const int vector_axis = schedule.vector_axis;
  Require(schedule.lanes <= target.isa->vector_bytes / WidestBytes(stage),
          "a vector fits the target's vectors");
  Require(schedule.instruction <= Instruction::kDot && schedule.pipeline_depth == 1 &&
              schedule.launch == LaunchSchedule(),
          "it has choices that only a GPU has");
  double vectors = 1;
  double unrolled = 1;
  for (int axis = 0; axis < Count(stage.axes); ++axis) {
    const int64_t step = axis == vector_axis ? schedule.lanes : (axis == Count(stage.axes) - 1 ? group : 1);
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
  Require(InRange(schedule.prefetch_distance, 0, kMaxPrefetchDistance),
          "the prefetch distance is within 16 MiB");
  Require(!schedule.rolled_epilogue || !stage.reductions.empty(), "only a reduction has an epilogue");
}

void CheckStagings(const StageGraph& graph, const Stage& stage, const StageSchedule& schedule) {
  const std::vector<Expr> operands = Operands(stage);
  const int levels = Count(schedule.levels) + (schedule.host >= 0 ? schedule.host_level + 1 : 0);
  for (const Staging& staging : schedule.stagings) {
    const Node& operand = *operands[staging.operand];
    Require(CanStage(graph, stage, operand) && staging.memory != Memory::kShared,
            "the operand cannot be staged");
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
    const Stage& stage = scheduled.graph.stages[member];
    if (const int axis = stage.SteppedAxis(); axis >= 0) {
      const int64_t step = std::min(scheduled.stages[group.host].online_step, stage.axes[axis].extent);
      Require(step == stage.axes[axis].extent || step % schedule.levels.back().sizes[axis] == 0,
              "a step is a multiple of the register tiles");
      for (const TileLevel& level : std::span(schedule.levels).first(schedule.levels.size() - 1))
        Require(stage.IsSpatial(axis) || level.sizes[axis] >= step,
                "a step's part of a reduction is not cut");
    }
    for (const TileLevel& level : std::span(host_levels).first(host_level + 1)) {
      for (int axis = 0; axis < Count(host.axes); ++axis) {
        if (level.sizes[axis] >= host.axes[axis].extent) continue;
        Require((group.tied >> axis & 1) != 0, "above its members a host cuts only tied axes");
        Require(level.sizes[axis] % schedule.levels.back().sizes[axes[axis]] == 0,
                "a host's tile is a multiple of its members' register tiles");
      }
    }
    const std::vector<Expr> operands = Operands(stage);
    for (const Staging& staging : schedule.stagings) {
      const bool early = staging.memory != Memory::kThread || staging.level <= host_level;
      Require(!early || !group.axes.contains(scheduled.graph.Producer(operands[staging.operand]->id)),
              "an operand is staged after it is computed");
    }
  }
}

}  // namespace

void CheckForCpu(const ScheduledGraph& scheduled, const Target& target) {
  const StageGraph& graph = scheduled.graph;
  for (size_t i = 0; i < graph.stages.size(); ++i) {
    CheckLevels(graph.stages[i], scheduled.stages[i]);
    CheckRegisterTile(graph.stages[i], scheduled.stages[i], target,
                      CheckDot(graph, graph.stages[i], scheduled.stages[i], target));
    CheckStagings(graph, graph.stages[i], scheduled.stages[i]);
  }
  for (const Group& group : scheduled.groups) CheckGroup(scheduled, group);
}

}  // namespace hone
