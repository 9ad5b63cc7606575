#include "codegen/tile_evaluator.h"

#include <algorithm>

#include "codegen/loop_ir/shuffles.h"
#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

using ir::kLane;
using ir::kNone;
using ir::Register;

// Up to this stride, reading everything and discarding lanes beats a gather.
constexpr int64_t kMaxShuffledStride = 4;

// The address of lane `lane` of `address`, and of the elements that follow it.
ir::Address RunFrom(const ir::Address& address, int64_t lane, int64_t skip = 0) {
  const int64_t stride = address.offset.Coefficient(kLane);
  return {address.buffer, address.offset + Index::Variable(kLane) * (1 - stride) + (lane * stride + skip)};
}

}  // namespace

std::vector<Position> Positions(const Tile& tile, std::span<const int> axes) {
  std::vector<Position> positions = {Position(tile.sides.size())};
  for (const int axis : axes) {
    std::vector<Position> finer;
    const int64_t step = std::max<int64_t>(tile.sides[axis].step, axis == tile.vector_axis ? tile.lanes : 1);
    for (Position& position : positions) {
      for (; position[axis] < tile.sides[axis].count; position[axis] += step) {
        finer.push_back(position);
      }
    }
    positions = std::move(finer);
  }
  return positions;
}

void EmitEpilogue(ir::Builder& builder, const Stage& stage, const Views& views, const View& output,
                  const Tile& tile, const std::vector<Position>& positions, const Totals& totals,
                  const TileEvaluator* outer) {
  TileEvaluator evaluator(builder, views, tile, [&](int reduction, const Position& position) {
    return totals[reduction][std::ranges::find(positions, position) - positions.begin()];
  });
  if (outer != nullptr) evaluator.Inherit(*outer);
  evaluator.WriteValues(stage.value, output, positions);
}

void TileEvaluator::WriteValues(const Expr& node, const View& view, const std::vector<Position>& positions) {
  // A GPU's assembler does not move a load above a store, so there all loads come first.
  for (size_t i = 0; i < positions.size() && !tile_.limits.empty(); ++i) Value(node, positions[i]);
  for (const Position& position : positions) Write(view, position, Value(node, position));
}

TileEvaluator::TileEvaluator(ir::Builder& builder, const Views& views, Tile tile, Accumulators accumulators)
    : builder_(builder), views_(views), tile_(std::move(tile)), accumulators_(std::move(accumulators)) {}

int TileEvaluator::ActiveCount(const Position& position) const {
  const int axis = tile_.vector_axis;
  return axis < 0
             ? 1
             : static_cast<int>(std::min<int64_t>(tile_.lanes, tile_.sides[axis].count - position[axis]));
}

std::vector<Index> TileEvaluator::Coordinates(const Position& position) {
  builder_.SetActiveLanes(ActiveCount(position));
  std::vector<Index> coordinates(position.size());
  for (int axis = 0; axis < Count(position); ++axis) {
    coordinates[axis] =
        tile_.sides[axis].origin +
        (axis == tile_.vector_axis ? Index::Variable(kLane) + position[axis] : position[axis]);
  }
  return coordinates;
}

std::optional<bool> TileEvaluator::Decide(const Index& condition, const Position& position) {
  return builder_.Decide(condition.Substitute(Coordinates(position)));
}

Register TileEvaluator::ActiveLanes(const Position& position) {
  return builder_.FirstLanes(ActiveCount(position), tile_.lanes);
}

int64_t TileEvaluator::PlaceOf(const Node& node, const Position& position) const {
  int64_t place = 0;
  for (int axis = 0; axis < Count(position); ++axis) {
    if ((node.axis_mask >> axis & 1) != 0) place = place * tile_.sides[axis].count + position[axis];
  }
  return place;
}

Register TileEvaluator::Group(const Expr& load, const Position& position, int size) {
  const auto [entry, added] = values_.try_emplace({load.get(), PlaceOf(*load, position)});
  if (!added) return entry->second;
  const View& view = views_.at(load.get());
  const std::optional<Register> readable = Readable(view, position, load->guards);
  if (!readable) return entry->second = builder_.Constant({ScalarType::kI32, 1}, 0);
  ir::Address address = Locate(view, position);
  address.offset = address.offset + Index::Variable(kLane);
  const auto present = static_cast<int>(std::min<int64_t>(size, tile_.sides.back().count - position.back()));
  return entry->second = builder_.Pack(
             {builder_.Load(address, size, builder_.Both(*readable, builder_.FirstLanes(present, size)))});
}

Register TileEvaluator::Value(const Expr& node, const Position& position) {
  const int64_t place = PlaceOf(*node, position);
  if (const auto known = values_.find({node.get(), place}); known != values_.end()) return known->second;
  return values_[{node.get(), place}] = Compute(*node, position);
}

void TileEvaluator::Accumulate(const Reduction& reduction, const Position& position, Register total,
                               Register mask) {
  const Node& term = *reduction.term;
  const bool fuses =
      reduction.combiner == Op::kAdd && IsFloatProduct(term) && term.fusing != Fusing::kNowhere;
  const Register updated =
      fuses ? builder_.Apply(Op::kMultiplyAdd,
                             {Value(term.operands[0], position), Value(term.operands[1], position), total})
            : builder_.Apply(reduction.combiner, {Value(reduction.term, position), total});
  builder_.Assign(total, mask == kNone ? updated : builder_.Apply(Op::kSelect, {mask, updated, total}));
}

// A sum or a difference as one instruction, if an operand is a product that may be fused.
std::optional<Register> TileEvaluator::MultiplyAdd(const Node& node, const Position& position) {
  const auto fuses = [](const Expr& operand) {
    return IsFloatProduct(*operand) && operand->fusing == Fusing::kAnywhere;
  };
  const int side = fuses(node.operands[1]) ? 1 : 0;
  if (!fuses(node.operands[side])) return std::nullopt;
  const std::vector<Expr>& factors = node.operands[side]->operands;
  std::vector<Register> operands = {Value(factors[0], position), Value(factors[1], position),
                                    Value(node.operands[1 - side], position)};
  if (node.op == Op::kSubtract) {
    // After the broadcast, a negation is part of the instruction.
    int lanes = 1;
    for (const Register operand : operands) lanes = std::max(lanes, builder_.TypeOf(operand).lanes);
    Register& negated = side == 1 ? operands[0] : operands[2];
    negated = builder_.Apply(Op::kNegate, {builder_.Broadcast(negated, lanes)});
  }
  return builder_.Apply(Op::kMultiplyAdd, std::move(operands));
}

Register TileEvaluator::Compute(const Node& node, const Position& position) {
  switch (node.op) {
    case Op::kConstant:
      return builder_.Constant({node.type, 1}, node.constant);
    case Op::kIndex:
    case Op::kHolds:
      return builder_.FromIndex({node.type, tile_.lanes}, node.indices[0].Substitute(Coordinates(position)));
    case Op::kLoad:
      return Read(views_.at(&node), position, node.guards);
    case Op::kPack: {
      std::vector<Register> parts;
      for (const Expr& load : node.operands)
        parts.push_back(
            builder_.Broadcast(ReadRaw(views_.at(load.get()), position, load->guards), tile_.lanes));
      return builder_.Pack(std::move(parts));
    }
    case Op::kAccumulator:
      return accumulators_(node.id, position);
    case Op::kConvert:
      return builder_.Convert(builder_.Convert(Value(node.operands[0], position), node.storage), node.type);
    case Op::kAdd:
    case Op::kSubtract:
      if (const std::optional<Register> fused = MultiplyAdd(node, position)) return *fused;
      break;
    default:
      break;
  }
  std::vector<Register> operands = {Value(node.operands[0], position)};
  const std::optional<double> known = builder_.Known(operands[0]);
  if (node.op == Op::kSelect && known) return Value(node.operands[*known != 0 ? 1 : 2], position);
  for (const Expr& operand : std::span(node.operands).subspan(1))
    operands.push_back(Value(operand, position));
  return builder_.Apply(node.op, std::move(operands));
}

Register TileEvaluator::Read(const View& view, const Position& position, std::span<const Index> guards) {
  const Register raw = ReadRaw(view, position, guards);
  const ScalarType type = ComputeType(builder_.TypeOf(raw).scalar);
  // Narrow scalars are widened after the broadcast, where it takes no detour through scalar registers.
  return builder_.Convert(builder_.TypeOf(raw).scalar == type ? raw : builder_.Broadcast(raw, tile_.lanes),
                          type);
}

std::vector<Index> TileEvaluator::Limits(uint64_t axes) const {
  std::vector<Index> conditions;
  for (int axis = 0; axis < Count(tile_.limits); ++axis) {
    if ((axes >> axis & 1) != 0) conditions.push_back(Index(tile_.limits[axis] - 1) - Index::Variable(axis));
  }
  return conditions;
}

std::optional<Register> TileEvaluator::Mask(std::span<const Index> conditions, const Position& position) {
  const std::vector<Index> coordinates = conditions.empty() ? std::vector<Index>() : Coordinates(position);
  Register mask = kNone;
  for (const Index& guard : conditions) {
    const Index condition = builder_.Uniform(guard.Substitute(coordinates), tile_.lanes);
    const std::optional<bool> holds = builder_.Decide(condition);
    if (holds == false) return std::nullopt;
    if (!holds) mask = builder_.Both(mask, builder_.FromIndex({ScalarType::kBool, tile_.lanes}, condition));
  }
  return mask;
}

Register TileEvaluator::WithinLimits(uint64_t axes, const Position& position) {
  const std::optional<Register> mask = Mask(Limits(axes), position);
  return mask ? *mask : builder_.Constant({ScalarType::kBool, 1}, 0);
}

ir::Address TileEvaluator::Locate(const View& view, const Position& position) {
  const ir::Address address = view.At(Coordinates(position));
  return {address.buffer, builder_.PullOutLane(address.offset)};
}

std::optional<Register> TileEvaluator::Readable(const View& view, const Position& position,
                                                std::span<const Index> guards) {
  if (view.padded) return kNone;
  uint64_t axes = view.offset.VariableMask();
  for (const Index& guard : guards) axes |= guard.VariableMask();
  std::vector<Index> conditions = Limits(axes);
  conditions.insert(conditions.end(), guards.begin(), guards.end());
  return Mask(conditions, position);
}

Register TileEvaluator::ReadRaw(const View& view, const Position& position, std::span<const Index> guards) {
  const std::optional<Register> readable = Readable(view, position, guards);
  if (!readable) return builder_.Constant({builder_.buffer(view.buffer).type, 1}, 0);
  const Register mask = *readable;
  const ir::Address address = Locate(view, position);
  const bool varies = address.offset.Uses(kLane) || (mask != kNone && builder_.TypeOf(mask).lanes > 1);
  const int lanes = varies ? tile_.lanes : 1;
  const int64_t stride = address.offset.UsesInQuotient(kLane) ? 0 : address.offset.Coefficient(kLane);
  const int active = !varies || (view.padded && stride == 1) ? lanes : ActiveCount(position);
  if (mask != kNone)
    return builder_.Load(address, lanes, builder_.Both(mask, builder_.FirstLanes(active, lanes)));

  if (const auto known = loads_.find({address, active}); known != loads_.end()) return known->second;
  if (stride != 0 && stride != 1 && tile_.limits.empty()) {
    for (int axis = 0; axis < Count(position); ++axis) {
      const bool adjacent = view.offset.Coefficient(axis) == 1 && !view.offset.UsesInQuotient(axis);
      if (adjacent && guards.empty() && tile_.sides[axis].count > kMaxShuffledStride - 1)
        return ReadTransposed(view, position, axis);
    }
    if (stride >= -1 && stride <= kMaxShuffledStride)
      return loads_[{address, active}] = ReadStrided(address, active);
  }
  return loads_[{address, active}] = builder_.Load(address, lanes, builder_.FirstLanes(active, lanes));
}

Register TileEvaluator::ReadStrided(const ir::Address& address, int active) {
  const int lanes = tile_.lanes;
  const int stride = static_cast<int>(address.offset.Coefficient(kLane));
  if (stride == -1) {
    const Register run =
        builder_.Load(RunFrom(address, active - 1), lanes, builder_.FirstLanes(active, lanes));
    std::vector<int> picks(lanes);
    for (int i = 0; i < lanes; ++i) picks[i] = std::max(active - 1 - i, 0);
    return builder_.Shuffle(run, run, std::move(picks));
  }
  const int width = stride == 2 ? lanes : 2 * lanes;
  const int needed = (active - 1) * stride + 1;
  const Register low = builder_.Load(RunFrom(address, 0), width, builder_.FirstLanes(needed, width));
  const Register high = needed <= width ? low
                                        : builder_.Load(RunFrom(address, 0, width), width,
                                                        builder_.FirstLanes(needed - width, width));
  return ir::PickLanes(builder_, low, high, lanes, 0, stride);
}

// Reads a square of the tile along `row_axis`, which is contiguous, and keeps all of its columns.
Register TileEvaluator::ReadTransposed(const View& view, const Position& position, int row_axis) {
  const int lanes = tile_.lanes;
  const int active = ActiveCount(position);
  Position corner = position;
  corner[row_axis] -= position[row_axis] % lanes;
  const int width =
      static_cast<int>(std::min<int64_t>(lanes, tile_.sides[row_axis].count - corner[row_axis]));
  const ir::Address address = Locate(view, corner);
  std::vector<Register> rows;
  rows.reserve(lanes);
  for (int lane = 0; lane < lanes; ++lane) {
    rows.push_back(lane < active
                       ? builder_.Load(RunFrom(address, lane), lanes, builder_.FirstLanes(width, lanes))
                       : rows[0]);
  }
  const std::vector<Register> columns = ir::Transpose(builder_, std::move(rows));
  for (int i = 0; i < width; ++i) loads_[{{address.buffer, address.offset + i}, active}] = columns[i];
  return columns[position[row_axis] % lanes];
}

void TileEvaluator::Write(const View& view, const Position& position, Register value) {
  const std::optional<Register> inside = Readable(view, position, {});
  if (!inside) return;
  const ir::Address address = Locate(view, position);
  const bool whole =
      view.padded && address.offset.Coefficient(kLane) == 1 && !address.offset.UsesInQuotient(kLane);
  const Register stored =
      builder_.Broadcast(builder_.Convert(value, builder_.buffer(view.buffer).type), tile_.lanes);
  if (whole || ActiveCount(position) == tile_.lanes)
    return builder_.Store(address, stored, *inside, view.streaming);
  // LLVM 22 turns a narrowing store of one masked lane into a store of the wide element, past the end.
  if (ActiveCount(position) == 1) return builder_.Store(address, builder_.Shuffle(stored, stored, {0}));
  builder_.Store(address, stored, ActiveLanes(position));
}

}  // namespace hone
