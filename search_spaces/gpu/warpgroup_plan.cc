#include "search_spaces/gpu/warpgroup_plan.h"

#include <algorithm>
#include <array>
#include <bit>

#include "search_spaces/arithmetic.h"
#include "search_spaces/gpu/block_plan.h"
#include "search_spaces/legality_rules.h"

namespace hone {
namespace {

constexpr int64_t kMostSlots = 16;
constexpr int64_t kMostClusterBlocks = 4;
// For addresses, counters and the epilogue.
constexpr int64_t kSpareRegisters = 32;
// The driver keeps this much of a multiprocessor's shared memory for each block.
constexpr int64_t kReservedSharedBytes = 1024;
// For each number of warpgroups that multiply: with the copying one's 32 or 40, a multiprocessor's worth.
constexpr auto kTradedRegisters = std::to_array<int64_t>({0, 0, 232, 160, 112});

bool Uses(const Node& node, int axis) { return (node.axis_mask >> axis & 1) != 0; }

class Planner {
 public:
  Planner(const StageGraph& graph, const Group& group, const StageSchedule& schedule)
      : graph_(graph), group_(group), host_(graph.stages[group.host]), schedule_(schedule) {}

  std::optional<WarpgroupPlan> Run(const GpuHardware& gpu) && {
    const bool planned = (graph_.HostsSteps(group_.host) ? PlanOnline() : PlanProduct()) && PlanRows() &&
                         PlanOutput() && FitsCluster() && Fits(gpu);
    return planned ? std::optional(std::move(plan_)) : std::nullopt;
  }

 private:
  const std::vector<int64_t>& HostSizes() const { return schedule_.levels[kStepLevel].sizes; }

  // Depth runs along a tile's panels, or else along its rows.
  bool AddOperand(RingPlan& ring, const FragmentStage& product, const Expr& load, std::vector<int> side) {
    const Stage& stage = graph_.stages[product.position];
    const Tensor& tensor = graph_.tensors[load->id];
    const std::optional<BulkTile> tile =
        PlanBulkTile(tensor, load->indices, stage.axes, product.sizes, ~stage.SpatialMask());
    if (!tile || Bytes(tensor.type) != 2 || product.sizes[product.depth] % kWarpgroupDepth != 0) return false;
    std::erase_if(side, [&](int axis) { return product.sizes[axis] == 1; });
    const bool across = side.size() == 1 && tile->Axes() == std::vector{product.depth, side[0]};
    side.push_back(product.depth);
    ring.operands.push_back({product.position, load, *tile});
    return across || tile->Axes() == side;
  }

  bool PlanProduct() {
    const std::optional<MatrixRoles> roles = FindMatrixRoles(graph_, host_);
    if (!roles || group_.axes.size() > 1) return false;
    const std::vector<Expr> operands = Operands(host_);
    const FragmentStage& product = plan_.stages.emplace_back(
        FragmentStage{group_.host, HostSizes(), ProductRows(graph_, host_), roles->column, roles->depth,
                      operands[roles->a], operands[roles->b]});
    live_columns_ = product.sizes[product.column];
    return AddOperand(plan_.each_step, product, product.a, product.rows) &&
           AddOperand(plan_.each_step, product, product.b, {product.column});
  }

  // The rows are the last tied axis. Beside the tied axes a stage has at most a column and a depth.
  bool PlanOnline() {
    const int row = group_.LastTied();
    for (const auto& [position, own] : group_.axes) {
      const Stage& stage = graph_.stages[position];
      FragmentStage fragment{position, std::vector<int64_t>(stage.axes.size()), {own[row]}};
      for (int axis = 0; axis <= row; ++axis) {
        if ((group_.tied >> axis & 1) != 0) fragment.sizes[own[axis]] = axis == row ? HostSizes()[row] : 1;
      }
      for (int axis = 0; axis < Count(stage.axes); ++axis) {
        if (fragment.sizes[axis] != 0) continue;
        if (fragment.depth >= 0 || (fragment.column >= 0 && stage.IsSpatial(axis))) return false;
        (fragment.column < 0 ? fragment.column : fragment.depth) = axis;
        fragment.sizes[axis] =
            axis == stage.SteppedAxis() ? schedule_.online_step : CoveringSize(stage.axes[axis].extent);
      }
      if (!ReadsOwnRegisters(fragment) || (fragment.depth >= 0 && !AddOnlineProduct(fragment))) return false;
      if (fragment.depth < 0 && !stage.reductions.empty() && stage.SteppedAxis() != fragment.column)
        return false;
      plan_.stages.push_back(std::move(fragment));
    }
    // A step awaits its first product, and with it the last step's, before it touches the totals.
    const auto first =
        std::ranges::find_if(plan_.stages, [](const FragmentStage& stage) { return stage.a != nullptr; });
    return plan_.stages.back().sizes == HostSizes() && first != plan_.stages.end() && !IsHeld(*first->a);
  }

  bool IsHeld(const Node& load) const {
    return load.op == Op::kLoad && group_.axes.contains(graph_.Producer(load.id));
  }

  // A thread has only its own rows and columns of an earlier stage. Tied axes agree already.
  bool ReadsOwnRegisters(const FragmentStage& fragment) const {
    const Stage& stage = graph_.stages[fragment.position];
    const std::vector<Expr> operands = Operands(stage);
    bool own = true;
    ForEachNode(stage, [&](const Expr& load) {
      if (!IsHeld(*load)) return;
      const Stage& producer = graph_.stages[graph_.Producer(load->id)];
      const int extra = producer.spatial - std::popcount(group_.tied);
      const bool multiplied = fragment.depth >= 0 && std::ranges::count(operands, load) > 0;
      const int along = multiplied ? fragment.depth : fragment.column;
      const int column = extra == 0 || along < 0 ? -1 : MatchingAxis(producer, stage, *load, along);
      own &= load->guards.empty() && (extra == 0 || (column >= 0 && (column == producer.SteppedAxis()) ==
                                                                        (along == stage.SteppedAxis())));
    });
    return own;
  }

  // Either both operands are copied, and the steps run along the columns; or the first is held, and they
  // run along the depth.
  bool AddOnlineProduct(FragmentStage& product) {
    const Stage& stage = graph_.stages[product.position];
    if (!IsProductOfTwoLoads(stage) || !stage.IsSpatial(product.column)) return false;
    const std::vector<Expr> operands = Operands(stage);
    const bool swapped = Uses(*operands[0], product.column);
    const Node& a = *(product.a = operands[swapped ? 1 : 0]);
    const Node& b = *(product.b = operands[swapped ? 0 : 1]);
    const bool held = stage.SteppedAxis() == product.depth;
    live_columns_ += product.sizes[product.column] + (held ? product.sizes[product.depth] / 2 : 0);
    if (IsHeld(b) || IsHeld(a) != held || held != stage.Initial().has_value() || !Uses(a, product.depth) ||
        !AddOperand(plan_.each_step, product, product.b, {product.column})) {
      return false;
    }
    return held || (graph_.tensors[a.id].type == graph_.tensors[b.id].type &&
                    AddOperand(plan_.each_tile, product, product.a, product.rows));
  }

  // Only the outermost axis of the rows may have a size that is no power of two.
  bool PlanRows() {
    const FragmentStage& host = plan_.stages.back();
    int64_t rows = 1;
    for (int axis = Count(host.sizes) - 1; axis >= 0; --axis) {
      if (host.sizes[axis] == 1 || axis == host.column || axis == host.depth) continue;
      if (std::ranges::count(host.rows, axis) == 0 || !std::has_single_bit(static_cast<uint64_t>(rows)))
        return false;
      rows = CheckedMultiply(rows, host.sizes[axis]);
    }
    const auto [warpgroups, teams, store_panels] = schedule_.roles;
    if (!InRange(warpgroups, 1, 4) || !InRange(teams, 1, 4 / warpgroups) ||
        rows % (warpgroups * kWarpgroupRows) != 0)
      return false;
    plan_.rows = rows / warpgroups;
    plan_.consumers = kWarpgroupSize * warpgroups * teams;
    const auto fits = [](const FragmentStage& stage) {
      return stage.column < 0 || (stage.sizes[stage.column] == CoveringSize(stage.sizes[stage.column]) &&
                                  stage.sizes[stage.column] <= kMostWarpgroupColumns);
    };
    return host.column >= 0 && std::has_single_bit(static_cast<uint64_t>(plan_.rows)) &&
           std::ranges::all_of(plan_.stages, fits);
  }

  bool PlanOutput() {
    const int64_t panels = schedule_.roles.store_panels;
    if (panels == 0) return true;
    const FragmentStage& host = plan_.stages.back();
    std::vector<int64_t> sizes = host.sizes;
    std::vector<int> axes = {host.column};
    int64_t left = kWarpRows;
    for (auto axis = host.rows.rbegin(); axis != host.rows.rend(); ++axis) {
      left /= sizes[*axis] = std::min(sizes[*axis], left);
      if (sizes[*axis] > 1) axes.insert(axes.begin(), *axis);
    }
    plan_.output =
        PlanBulkTile(graph_.tensors[host_.tensor], host_.subscripts, host_.axes, sizes, ~uint64_t{0});
    return plan_.output && plan_.output->Axes() == axes && panels > 0 &&
           plan_.rows / kWarpgroupRows * sizes[host.column] / plan_.output->width % panels == 0;
  }

  // Each block that shares a tile copies a slice of its outermost dimension, to all of them.
  bool FitsCluster() const {
    const std::vector<int64_t>& cluster = schedule_.launch.cluster;
    if (cluster.empty()) return true;
    if (Count(cluster) != host_.spatial) return false;
    int64_t blocks = 1;
    for (int axis = 0; axis < host_.spatial; ++axis) {
      if (!InRange(cluster[axis], 1, kMostClusterBlocks / blocks) ||
          CeilDiv(host_.axes[axis].extent, HostSizes()[axis]) % cluster[axis] != 0) {
        return false;
      }
      blocks *= cluster[axis];
    }
    const auto slices = [&](const RingOperand& operand) {
      const int64_t sharers = CountSharers(group_, cluster, operand);
      return operand.tile.OuterSize() % sharers == 0 && operand.tile.rows % (sharers * kSwizzleRows) == 0;
    };
    return blocks > 1 && std::ranges::all_of(plan_.each_step.operands, slices) &&
           std::ranges::all_of(plan_.each_tile.operands, slices);
  }

  bool Fits(const GpuHardware& gpu) {
    const int64_t resident = schedule_.launch.resident_blocks;
    const int64_t warpgroups = plan_.consumers / kWarpgroupSize;
    plan_.trades_registers = warpgroups > 1 && resident == 1;
    plan_.threads = plan_.consumers + (plan_.trades_registers ? kWarpgroupSize : kWarpSize);
    plan_.registers =
        plan_.trades_registers ? kTradedRegisters[warpgroups] : RegistersPerThread(plan_.threads, resident);

    plan_.spared_registers = warpgroups == 2 ? 40 : 32;

    plan_.each_step.slots = schedule_.pipeline_depth;
    plan_.each_tile.slots = plan_.each_tile.operands.empty() ? 0 : (schedule_.launch.persistent ? 2 : 1);
    // Every tile starts on a swizzle pattern. The signals come last.
    constexpr int64_t kPattern = kSwizzleBytes * kSwizzleRows;
    int64_t signals = schedule_.roles.teams > 1 ? schedule_.roles.teams : 0;
    for (const RingPlan* ring : {&plan_.each_step, &plan_.each_tile}) {
      signals += 2 * ring->slots;
      for (const RingOperand& operand : ring->operands)
        plan_.shared_bytes += RoundUp(operand.tile.Bytes() * ring->slots, kPattern);
    }
    if (plan_.output) {
      plan_.shared_bytes +=
          plan_.consumers / kWarpSize * schedule_.roles.store_panels * kWarpRows * plan_.output->RowBytes();
    }
    plan_.shared_bytes += RoundUp(signals * kSignalBytes, kGpuVectorBytes);

    const int64_t blocks = plan_.rows / kWarpgroupRows;
    int64_t cost = 0;
    for (const FragmentStage& stage : plan_.stages) {
      const Stage& own = graph_.stages[stage.position];
      // ptxas refuses an instruction that needs more registers than the kernel starts with.
      if (stage.a &&
          stage.sizes[stage.column] / 2 + kSpareRegisters > RegistersPerThread(plan_.threads, resident))
        return false;
      cost += (stage.column < 0 ? 2 : stage.sizes[stage.column] / 2) *
              (Cost(own.value) + (stage.a ? 0 : TermCost(own)));
    }
    const bool alternates = schedule_.launch.persistent && plan_.each_tile.operands.empty();
    return gpu.arch == kHopperArch && InRange(schedule_.pipeline_depth, 2, kMostSlots) &&
           (schedule_.roles.teams == 1 || alternates) && blocks * cost <= 4 * kMaxUnrolledCost &&
           blocks * live_columns_ / 2 + kSpareRegisters <= plan_.registers &&
           (plan_.shared_bytes + kReservedSharedBytes) * resident <= gpu.shared_bytes + kReservedSharedBytes;
  }

  const StageGraph& graph_;
  const Group& group_;
  const Stage& host_;
  const StageSchedule& schedule_;
  WarpgroupPlan plan_;
  int64_t live_columns_ = 0;  // of f32 matrices that are in registers at once
};

}  // namespace

std::optional<WarpgroupPlan> PlanWarpgroups(const StageGraph& graph, const Group& group,
                                            const StageSchedule& schedule, const GpuHardware& gpu) {
  return Planner(graph, group, schedule).Run(gpu);
}

bool SharedAlong(const Group& group, int axis, const RingOperand& operand) {
  const bool tied = (group.tied >> axis & 1) != 0;
  return tied && !Uses(*operand.load, group.axes.at(operand.stage)[axis]);
}

int64_t CountSharers(const Group& group, std::span<const int64_t> cluster, const RingOperand& operand) {
  int64_t sharers = 1;
  for (int axis = 0; axis < Count(cluster); ++axis)
    sharers *= SharedAlong(group, axis, operand) ? cluster[axis] : 1;
  return sharers;
}

StageSchedule MemberSchedule(const FragmentStage& stage, int host) {
  return {.host = host,
          .levels = {MakeLevel(Binding::kGpuBlock, stage.sizes)},
          .instruction = Instruction::kWarpgroup};
}

std::vector<int> ProductRows(const StageGraph& graph, const Stage& stage) {
  std::vector<int> rows;
  const std::optional<MatrixRoles> roles = FindMatrixRoles(graph, stage);
  const std::vector<Expr> operands = Operands(stage);
  for (int axis = 0; roles && axis < roles->column; ++axis) {
    if (Uses(*operands[roles->a], axis) && !Uses(*operands[roles->b], axis)) rows.push_back(axis);
  }
  return rows;
}

int64_t CoveringSize(int64_t extent) {
  constexpr int64_t kPanel = kSwizzleBytes / 2;
  return extent > kPanel ? RoundUp(extent, kPanel) : std::max(CeilPower(extent), kWarpgroupDepth);
}

}  // namespace hone
