#include "codegen/gpu/tile_ring.h"

namespace hone {

int AddTensorMap(ir::Builder& builder, int buffer, const BulkTile& tile, int64_t outer_size) {
  TensorMapShape shape{.rank = static_cast<uint32_t>(tile.dimensions.size()),
                       .element_bytes = static_cast<uint32_t>(tile.element_bytes)};
  for (size_t d = 0; d < tile.dimensions.size(); ++d) {
    const auto& [extent, stride, subscript, axis, size] = tile.dimensions[d];
    shape.extents[d] = extent;
    shape.strides[d] = stride * tile.element_bytes;
    shape.steps[d] = axis < 0 ? 1 : subscript.Coefficient(axis);
    shape.box[d] = d == 0 ? tile.width : (axis == tile.Axes()[0] ? outer_size : size) * shape.steps[d];
  }
  return builder.AddTensorMap(buffer, shape);
}

std::vector<Index> PanelCorner(const BulkTile& tile, std::span<const Index> origins, int64_t panel) {
  std::vector<Index> corner;
  corner.reserve(tile.dimensions.size());
  for (const BulkTile::Dimension& dimension : tile.dimensions)
    corner.push_back(dimension.subscript.Substitute(origins));
  corner[0] = corner[0] + panel * tile.width;
  return corner;
}

TileRing::TileRing(const GroupContext& context, SharedMemory& shared, const RingPlan& plan, int64_t readers,
                   const Index& block)
    : builder_(context.entry), slots_(plan.slots), readers_(readers) {
  const std::vector<int64_t>& cluster = context.scheduled.stages[context.group.host].launch.cluster;
  const std::vector<Index> places = builder_.Digits(block, cluster, [](int /*axis*/) { return "rank"; });
  for (const int64_t size : cluster) cluster_blocks_ *= size;
  for (const RingOperand& planned : plan.operands) {
    const BulkTile& tile = planned.tile;
    const Tensor& tensor = context.scheduled.graph.tensors[planned.load->id];
    Operand& operand =
        operands_.emplace_back(Operand{&planned, shared.Allocate(tensor.name + ".shared", tensor.type,
                                                                 tile.Elements() * slots_, tile.RowBytes())});
    for (int64_t axis = Count(cluster) - 1, weight = 1; axis >= 0; weight *= cluster[axis--]) {
      if (!SharedAlong(context.group, static_cast<int>(axis), planned)) {
        operand.first_sharer = operand.first_sharer + places[axis] * weight;
        continue;
      }
      operand.part = operand.part + places[axis] * operand.sharers;
      operand.sharers *= cluster[axis];
      for (int64_t i = 1; i < cluster[axis]; ++i) operand.pattern |= operand.pattern << weight;
    }
    // Rows that are all past the end give results that nothing stores, so they are left as they are.
    const Stage& stage = context.scheduled.graph.stages[planned.stage];
    const int outer = tile.Axes()[0];
    const bool unused = stage.IsSpatial(outer) && outer != stage.SteppedAxis();
    operand.slice = std::min(
        tile.OuterSize() / operand.sharers,
        unused ? RoundUp(CeilDiv(stage.axes[outer].extent, operand.sharers), kSwizzleRows) : INT64_MAX);
    operand.map = AddTensorMap(builder_, context.memory.Whole(planned.load->id), tile, operand.slice);
  }
}

ir::Address TileRing::Signal(const Index& slot, bool empty) const {
  return {signals_.buffer, signals_.offset + slot + (empty ? slots_ : 0)};
}

void TileRing::Initialize(const ir::Address& first_signal) {
  signals_ = first_signal;
  for (const Operand& operand : operands_) builder_.Append({ir::Prefetch{{operand.map, 0}}});
  for (int64_t slot = 0; slot < slots_; ++slot) {
    builder_.Append({ir::InitializeSignal{Signal(slot, /*empty=*/false), 1}});
    builder_.Append({ir::InitializeSignal{Signal(slot, /*empty=*/true), readers_ * cluster_blocks_}});
  }
}

void TileRing::Fill(const Index& turn, const std::function<std::vector<Index>(int)>& origins) {
  const Index slot = builder_.Let("slot", turn.Remainder(slots_), {0, slots_ - 1});
  const ir::Address full = Signal(slot, /*empty=*/false);
  // A new signal counts as having just finished an odd phase.
  builder_.Append({ir::AwaitSignal{Signal(slot, /*empty=*/true), turn.Quotient(slots_) + 1}});
  int64_t bytes = 0;
  for (const Operand& operand : operands_)
    bytes += operand.plan->tile.Bytes() / operand.plan->tile.OuterSize() * operand.slice * operand.sharers;
  builder_.Append({ir::Arrive{full, bytes}});
  for (const Operand& operand : operands_) {
    const BulkTile& tile = operand.plan->tile;
    std::vector<Index> own = origins(operand.plan->stage);
    own[tile.Axes()[0]] = own[tile.Axes()[0]] + operand.part * operand.slice;
    const Index first_row = operand.part * (tile.rows / tile.OuterSize() * operand.slice);
    for (int64_t panel = 0; panel < tile.Panels(); ++panel) {
      const Index offset = slot * tile.Elements() + (first_row + panel * tile.rows) * tile.width;
      builder_.Append({ir::BulkLoad{{operand.buffer, offset},
                                    operand.map,
                                    PanelCorner(tile, own, panel),
                                    full,
                                    operand.pattern,
                                    operand.first_sharer}});
    }
  }
}

Index TileRing::Await(const Index& turn) {
  Index slot = builder_.Let("slot", turn.Remainder(slots_), {0, slots_ - 1});
  builder_.Append({ir::AwaitSignal{Signal(slot, /*empty=*/false), turn.Quotient(slots_)}});
  return slot;
}

void TileRing::Release(const Index& turn, const Index& lane) {
  builder_.If({Index(cluster_blocks_ - 1) - lane}, [&] {
    builder_.Append({ir::Arrive{Signal(turn.Remainder(slots_), /*empty=*/true), 0,
                                cluster_blocks_ > 1 ? std::optional(lane) : std::nullopt}});
  });
}

ir::SharedMatrix TileRing::Matrix(const Node& load, const Index& slot, int depth, int64_t first_depth,
                                  const Index& first) const {
  const Operand& operand =
      *std::ranges::find(operands_, &load, [](const Operand& one) { return one.plan->load.get(); });
  const BulkTile& tile = operand.plan->tile;
  const bool transposed = tile.dimensions[0].axis != depth;
  const Index inner = transposed ? first : first_depth;
  const Index row = (transposed ? first_depth : first) + inner.Quotient(tile.width) * tile.rows;
  return {{operand.buffer, slot * tile.Elements() + row * tile.width + inner.Remainder(tile.width)},
          transposed,
          tile.rows * tile.RowBytes()};
}

}  // namespace hone
