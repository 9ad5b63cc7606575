#include <algorithm>
#include <array>
#include <bit>

#include "search_spaces/arithmetic.h"
#include "search_spaces/gpu/block_plan.h"
#include "search_spaces/legality_rules.h"

namespace hone {
namespace {

using enum Binding;

constexpr int kMaxPipelineDepth = 8;
constexpr int kMaxResidentBlocks = 8;
constexpr int64_t kMaxResultsPerThread = 256;
constexpr int64_t kMaxCopiesPerThread = 256;

void CheckLevels(const Stage& stage, const StageSchedule& schedule) {
  const bool matrix = schedule.instruction == Instruction::kMatrix;
  const std::array<Binding, kGpuLevels> bindings = {kGpuBlock, kSerial, matrix ? kGpuWarp : kUnrolled,
                                                    matrix ? kUnrolled : kGpuThread};
  const std::vector<TileLevel>& levels = schedule.levels;
  Require(std::ranges::equal(levels, bindings, {}, &TileLevel::binding), "its levels are not those of a GPU");
  for (int axis = 0; axis < Count(stage.axes); ++axis) {
    const int64_t block = levels[kBlockLevel].sizes[axis];
    const bool whole = block >= stage.axes[axis].extent;
    Require(whole || stage.IsSpatial(axis) || axis == stage.SteppedAxis(), "blocks do not share a reduction");
    Require(whole || block % levels[kStepLevel].sizes[axis] == 0,
            "a tile is a multiple of the tile inside it");
    for (const int level : {1, 2})
      Require(levels[level].sizes[axis] % levels[level + 1].sizes[axis] == 0,
              "a tile is a multiple of the tile inside it");
    Require(std::has_single_bit(static_cast<uint64_t>(WorkersAlong(schedule, axis))),
            "threads along an axis are a power of two");
  }
  Require(CountThreads(schedule) <= kMaxBlockThreads, "a block is within the device's limits");
}

void CheckChoices(const StageSchedule& schedule) {
  Require(InRange(schedule.launch.resident_blocks, 1, kMaxResidentBlocks), "at most 8 blocks are resident");
  Require(schedule.accumulators == 1 && schedule.instruction != Instruction::kDot &&
              schedule.prefetch_distance == 0 && !schedule.streaming_stores && !schedule.rolled_epilogue &&
              !schedule.split_borders,
          "it has choices that only a CPU has");
}

void CheckThreadTile(const Stage& stage, const StageSchedule& schedule) {
  const std::vector<TileLevel>& levels = schedule.levels;
  double unrolled = 1;
  Require(schedule.lanes <= kGpuVectorBytes, "a vector fits the target's vectors");
  for (int axis = 0; axis < Count(stage.axes); ++axis) {
    const int64_t run = levels[3].sizes[axis];
    const int64_t repeats = levels[1].sizes[axis] / levels[2].sizes[axis];
    Require(axis == schedule.vector_axis ? run == schedule.lanes : run == 1 || repeats == 1,
            "a thread takes one run of an axis, or repeats one vector");
    if (axis != Count(stage.axes) - 1 || stage.IsSpatial(axis)) unrolled *= static_cast<double>(repeats);
    unrolled *= static_cast<double>(run);
  }
  const auto results = static_cast<double>(ResultsPerThread(stage, schedule));
  const double cost =
      unrolled * static_cast<double>(TermCost(stage)) + results * static_cast<double>(Cost(stage.value));
  Require(unrolled == 1 || cost <= 2 * kMaxUnrolledCost, "the thread's tile is too large");
}

void CheckMatrixTile(const StageGraph& graph, const Stage& stage, const StageSchedule& schedule) {
  const std::optional<MatrixRoles> roles = FindMatrixRoles(graph, stage);
  Require(roles && schedule.stagings.size() == 2,
          "tensor cores multiply two narrow operands from shared memory");
  Require(schedule.vector_axis == roles->column && schedule.lanes == 2,
          "a thread holds pairs of columns of a matrix");
  std::vector<int64_t> shape(stage.axes.size(), 1);
  shape[roles->row] = shape[roles->column] = kMatrixSide;
  shape[roles->depth] = kMatrixDepthBytes / Bytes(graph.tensors[Operands(stage)[0]->id].type);
  Require(schedule.levels[3].sizes == shape && WorkersAlong(schedule, roles->depth) == 1,
          "the last level is the matrix instruction");
  for (int axis = 0; axis < Count(shape); ++axis)
    Require(shape[axis] > 1 || schedule.levels[kStepLevel].sizes[axis] == 1, "a step is one matrix product");
  Require(schedule.levels[kStepLevel].sizes[roles->depth] <= 16 * shape[roles->depth],
          "the step is too deep");
}

void CheckStage(const StageGraph& graph, const Stage& stage, const StageSchedule& schedule,
                int64_t shared_bytes) {
  CheckLevels(stage, schedule);
  schedule.instruction == Instruction::kMatrix ? CheckMatrixTile(graph, stage, schedule)
                                               : CheckThreadTile(stage, schedule);
  Require(ResultsPerThread(stage, schedule) <= kMaxResultsPerThread, "the thread's tile is too large");
  Require(InRange(schedule.pipeline_depth, 1, schedule.stagings.empty() ? 1 : kMaxPipelineDepth),
          "only shared operands are pipelined, at most 8 deep");
  const std::vector<Expr> operands = Operands(stage);
  for (const Staging& staging : schedule.stagings) {
    Require(staging.memory == Memory::kShared && staging.level == kStepLevel,
            "a GPU stages operands in shared memory, at each step");
    const Node& operand = *operands[staging.operand];
    Require((operand.axis_mask & ~stage.SpatialMask()) != 0, "a shared operand moves with the reduction");
    Require(PlanSharedTile(graph, schedule, operand).elements <= kMaxCopiesPerThread * CountThreads(schedule),
            "too few threads copy a shared tile");
  }
  Require(SharedBytes(graph, stage, schedule) <= shared_bytes, "its tiles fit the device's shared memory");
}

void CheckGroup(const ScheduledGraph& scheduled, const Group& group) {
  const Stage& host = scheduled.graph.stages[group.host];
  const std::vector<int64_t>& block = scheduled.stages[group.host].levels[kBlockLevel].sizes;
  for (const auto& [member, axes] : group.axes) {
    const StageSchedule& schedule = scheduled.stages[member];
    if (member == group.host) continue;
    std::vector<int64_t> expected = scheduled.graph.stages[member].Extents();
    for (int axis = 0; axis < host.spatial; ++axis) {
      if (block[axis] >= host.axes[axis].extent) continue;
      Require((group.tied >> axis & 1) != 0, "above its members a host cuts only tied axes");
      expected[axes[axis]] = block[axis];
    }
    if (const int axis = scheduled.graph.stages[member].SteppedAxis(); axis >= 0)
      expected[axis] = scheduled.stages[group.host].online_step;
    Require(schedule.host_level == kBlockLevel && schedule.levels[kBlockLevel].sizes == expected,
            "a member has its host's block");
  }
}

void CheckLaunch(const Stage& host, const StageSchedule& schedule) {
  const std::vector<std::pair<int, int64_t>> grid = TileGrid(host, schedule);
  double blocks = 1;
  for (const auto& [axis, count] : grid) blocks *= static_cast<double>(count);
  Require(blocks <= INT32_MAX, "the launch is within the device's limits");
  const int64_t band = schedule.launch.band;
  Require(band == 1 || (band > 1 && grid.size() > 1 && grid[grid.size() - 2].second % band == 0),
          "a band divides the rows of tiles");
}

}  // namespace

void CheckForGpu(const ScheduledGraph& scheduled, const Target& target) {
  const GpuHardware& gpu = target.hardware.gpu;
  std::ranges::for_each(scheduled.stages, CheckChoices);
  for (const Group& group : scheduled.groups) {
    const int64_t shared_bytes = gpu.shared_bytes - (group.axes.size() > 1 ? kSharedTemporaryBytes : 0);
    for (const auto& [stage, axes] : group.axes)
      CheckStage(scheduled.graph, scheduled.graph.stages[stage], scheduled.stages[stage], shared_bytes);
    CheckGroup(scheduled, group);
    CheckLaunch(scheduled.graph.stages[group.host], scheduled.stages[group.host]);
  }
}

}  // namespace hone
