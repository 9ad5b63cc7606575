#include "search_spaces/gpu/block_plan.h"

#include <algorithm>

#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

bool Uses(const Node& node, int axis) { return (node.axis_mask >> axis & 1) != 0; }

// How far the address moves from one point of `axis` to the next, at the start of the axis.
int64_t LocalStride(const Index& address, int axis, size_t axes) {
  std::vector<int64_t> point(axes);
  const int64_t first = address.Evaluate(point);
  point[axis] = 1;
  return std::abs(address.Evaluate(point) - first);
}

}  // namespace

std::optional<MatrixRoles> FindMatrixRoles(const StageGraph& graph, const Stage& stage) {
  if (!IsProductOfTwoLoads(stage) || stage.spatial < 2) return std::nullopt;
  const std::vector<Expr> operands = Operands(stage);
  const ScalarType first = graph.tensors[operands[0]->id].type;
  const ScalarType second = graph.tensors[operands[1]->id].type;
  if (Bytes(first) > 2 || (Bytes(first) == 2 ? first != second : Bytes(second) != 1)) return std::nullopt;

  MatrixRoles roles{.row = -1, .column = stage.spatial - 1, .depth = Count(stage.axes) - 1};
  roles.b = Uses(*operands[1], roles.column) ? 1 : 0;
  roles.a = 1 - roles.b;
  const Node& a = *operands[roles.a];
  const Node& b = *operands[roles.b];
  for (int axis = 0; axis < roles.column; ++axis) {
    if (Uses(a, axis) && !Uses(b, axis)) roles.row = axis;
  }
  const bool fits = roles.row >= 0 && !Uses(a, roles.column) && Uses(b, roles.column) &&
                    Uses(a, roles.depth) && Uses(b, roles.depth);
  return fits ? std::optional(roles) : std::nullopt;
}

// A multiprocessor has four parts, each with its own warps and 512 registers for each lane.
int64_t RegistersPerThread(int64_t threads, int64_t resident_blocks) {
  return std::min<int64_t>(512 / CeilDiv(CeilDiv(threads, kWarpSize) * resident_blocks, 4) / 8 * 8, 255);
}

std::vector<std::pair<int, int64_t>> TileGrid(const Stage& host, const StageSchedule& schedule) {
  const TileLevel& level = schedule.levels[kBlockLevel];
  std::vector<std::pair<int, int64_t>> grid;
  for (const int axis : level.order) {
    if (host.IsSpatial(axis)) grid.emplace_back(axis, CeilDiv(host.axes[axis].extent, level.sizes[axis]));
  }
  return grid;
}

int64_t WorkersAlong(const StageSchedule& schedule, int axis) {
  const int level = schedule.instruction == Instruction::kMatrix ? 2 : 3;
  return schedule.levels[level - 1].sizes[axis] / schedule.levels[level].sizes[axis];
}

int64_t CountThreads(const StageSchedule& schedule) {
  int64_t threads = schedule.instruction == Instruction::kMatrix ? kWarpSize : 1;
  for (const int axis : schedule.levels[0].order)
    threads = CheckedMultiply(threads, WorkersAlong(schedule, axis));
  return threads;
}

int64_t ResultsPerThread(const Stage& stage, const StageSchedule& schedule) {
  int64_t results = 1;
  for (int axis = 0; axis < stage.spatial; ++axis) {
    results =
        CheckedMultiply(results, schedule.levels[kStepLevel].sizes[axis] / WorkersAlong(schedule, axis));
  }
  return schedule.instruction == Instruction::kMatrix ? results / kWarpSize : results;
}

SharedTile PlanSharedTile(const StageGraph& graph, const StageSchedule& schedule, const Node& operand) {
  const std::vector<int64_t>& sizes = schedule.levels[kStepLevel].sizes;
  const int bytes = Bytes(graph.tensors[operand.id].type);
  SharedTile tile{.strides = std::vector<int64_t>(sizes.size()), .elements = 1};
  for (int axis = 0; axis < Count(sizes); ++axis) {
    if (Uses(operand, axis) && sizes[axis] > 1) tile.source_order.push_back(axis);
  }
  const Index address = graph.Address(operand);
  std::ranges::stable_sort(tile.source_order, std::greater(),
                           [&](int axis) { return LocalStride(address, axis, sizes.size()); });

  std::vector<int> order = tile.source_order;
  const bool matrix = schedule.instruction == Instruction::kMatrix;
  const int read_along = matrix ? (bytes == 1 ? Count(sizes) - 1 : -1) : schedule.vector_axis;
  std::ranges::stable_partition(order, [&](int axis) { return axis != read_along; });
  const int64_t vector = kGpuVectorBytes / bytes;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    tile.strides[*axis] = tile.elements;
    int64_t length = sizes[*axis];
    if (axis == order.rbegin() && length % (2 * vector) == 0) length += vector;
    tile.elements = CheckedMultiply(tile.elements, length);
  }
  tile.elements = RoundUp(tile.elements, vector);
  return tile;
}

int64_t SharedBytes(const StageGraph& graph, const Stage& stage, const StageSchedule& schedule) {
  int64_t bytes = 0;
  const std::vector<Expr> operands = schedule.stagings.empty() ? std::vector<Expr>() : Operands(stage);
  for (const Staging& staging : schedule.stagings) {
    const Node& operand = *operands[staging.operand];
    bytes += PlanSharedTile(graph, schedule, operand).elements * Bytes(graph.tensors[operand.id].type) *
             schedule.pipeline_depth;
  }
  int64_t sharing = 1;
  for (int axis = stage.spatial; axis < Count(stage.axes); ++axis) sharing *= WorkersAlong(schedule, axis);
  for (const Reduction& reduction : stage.reductions) {
    if (sharing > 1)
      bytes +=
          RoundUp(CountThreads(schedule) * ResultsPerThread(stage, schedule) * Bytes(reduction.term->type),
                  kGpuVectorBytes);
  }
  return bytes;
}

}  // namespace hone
