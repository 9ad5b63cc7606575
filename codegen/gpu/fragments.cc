#include "codegen/gpu/fragments.h"

#include "codegen/gpu/tile_ring.h"
#include "codegen/loop_ir/shuffles.h"

namespace hone {
namespace {

using ir::Control;
using ir::Register;

constexpr int64_t kColumnsApart = 8;

// Of a thread's row from its first.
int64_t RowOffset(int64_t row) { return row / 2 * kWarpgroupRows + row % 2 * (kWarpRows / 2); }

}  // namespace

FragmentEvaluator::FragmentEvaluator(const GroupContext& context, const FragmentStage& plan,
                                     const FragmentThread& thread, std::vector<Index> origins,
                                     const std::map<int, Fragment>& held, const Fragment* sums)
    : context_(context),
      builder_(context.entry),
      plan_(plan),
      stage_(context.scheduled.graph.stages[plan.position]),
      thread_(thread),
      origins_(std::move(origins)),
      held_(held) {
  if (sums != nullptr) sums_.push_back(*sums);
  for (int64_t row = 0; row < thread.rows; ++row) {
    Position& position = rows_.emplace_back();
    for (const Index& offset : Along(std::vector<Index>(origins_.size()), RowOffset(row)))
      position.push_back(offset.constant());
  }
  ForEachNode(stage_, [&](const Expr& node) {
    if (node->op == Op::kLoad && !context.IsInternal(node->id))
      views_[node.get()] = {context.memory.Whole(node->id), context.scheduled.graph.Address(*node)};
  });
}

// The sizes are powers of two, and a row's offset has none of the bits of the thread's first, so their
// coordinates add without carries.
std::vector<Index> FragmentEvaluator::Along(std::vector<Index> point, const Index& row) const {
  std::vector<int64_t> sizes;
  for (const int axis : plan_.rows) sizes.push_back(plan_.sizes[axis]);
  const std::vector<Index> digits =
      builder_.Digits(row, sizes, [&](int i) { return stage_.axes[plan_.rows[i]].name; });
  for (int i = 0; i < Count(digits); ++i) point[plan_.rows[i]] = point[plan_.rows[i]] + digits[i];
  return point;
}

Position FragmentEvaluator::At(int64_t row, int64_t column) const {
  Position position = rows_[row];
  if (plan_.column >= 0) position[plan_.column] = column;
  return position;
}

TileEvaluator FragmentEvaluator::Evaluator(int vector_axis) {
  Tile tile{.vector_axis = vector_axis, .lanes = vector_axis < 0 ? 1 : 2, .limits = stage_.Extents()};
  const std::vector<Index> first = Along(origins_, thread_.warp_row + thread_.row);
  for (int axis = 0; axis < Count(first); ++axis)
    tile.sides.push_back({first[axis] + (axis == vector_axis ? thread_.pair * 2 : 0), plan_.sizes[axis]});
  const auto sums = [this, vector_axis](int reduction, const Position& position) {
    return Held(sums_[reduction], position, vector_axis);
  };
  TileEvaluator evaluator(builder_, views_, std::move(tile), sums);
  evaluator.HoldLoads([this, vector_axis](const Node& load, const Position& position) {
    return Held(held_.at(load.id), position, vector_axis);
  });
  return evaluator;
}

Register FragmentEvaluator::Held(const Fragment& fragment, const Position& position, int vector_axis) {
  const auto same_row = [&](const Position& row) {
    return std::ranges::all_of(plan_.rows, [&](int axis) { return row[axis] == position[axis]; });
  };
  const std::vector<Register>& row = fragment[std::ranges::find_if(rows_, same_row) - rows_.begin()];
  if (row.size() == 1) return row[0];
  const int64_t first = position[vector_axis] / kColumnsApart * 2;
  return builder_.Shuffle(builder_.Broadcast(row[first], 2), builder_.Broadcast(row[first + 1], 2), {0, 2});
}

Fragment FragmentEvaluator::Evaluate(const Expr& value, bool by_column) {
  TileEvaluator evaluator = Evaluator(by_column ? plan_.column : -1);
  Fragment fragment(thread_.rows);
  for (int64_t row = 0; row < thread_.rows; ++row) {
    if (!by_column) fragment[row] = {evaluator.Value(value, At(row, 0))};
    for (int64_t column = 0; by_column && column < plan_.sizes[plan_.column]; column += kColumnsApart) {
      const Register pair = builder_.Broadcast(evaluator.Value(value, At(row, column)), 2);
      for (const int lane : {0, 1}) fragment[row].push_back(builder_.Shuffle(pair, pair, {lane}));
    }
  }
  return fragment;
}

// Each of the four threads that share the row ends with the same bits.
Register FragmentEvaluator::Reduce(const Reduction& reduction, TileEvaluator& evaluator, int64_t row) {
  const ScalarType type = reduction.term->type;
  Register total = ir::kNone;
  for (int64_t column = 0; column < plan_.sizes[plan_.column]; column += kColumnsApart) {
    Register term = builder_.Broadcast(evaluator.Value(reduction.term, At(row, column)), 2);
    if (const Register inside = evaluator.WithinLimits(uint64_t{1} << plan_.column, At(row, column));
        inside != ir::kNone)
      term = builder_.Apply(Op::kSelect,
                            {inside, term, builder_.Constant({type, 1}, Identity(reduction.combiner, type))});
    total = total == ir::kNone ? term : builder_.Apply(reduction.combiner, {total, term});
  }
  total = ir::ReduceLanes(builder_, reduction.combiner, total);
  for (const int distance : {1, 2})
    total = ir::CombineWithThread(builder_, reduction.combiner, total, distance);
  return total;
}

Fragment FragmentEvaluator::Results() {
  if (!plan_.a && !stage_.reductions.empty()) {
    TileEvaluator evaluator = Evaluator(plan_.column);
    for (const Reduction& reduction : stage_.reductions) {
      Fragment& totals = sums_.emplace_back();
      for (int64_t row = 0; row < thread_.rows; ++row) totals.push_back({Reduce(reduction, evaluator, row)});
    }
  }
  return Evaluate(stage_.value, plan_.column >= 0 && stage_.IsSpatial(plan_.column));
}

std::vector<Register> FragmentEvaluator::FirstOperand(int64_t row, int64_t first_depth) {
  TileEvaluator evaluator = Evaluator(plan_.depth);
  std::vector<Register> words;
  for (const int64_t depth : {first_depth, first_depth + kColumnsApart}) {
    for (Position position : {rows_[row], rows_[row + 1]}) {
      position[plan_.depth] = depth;
      Register pair = evaluator.Value(plan_.a, position);
      if (const Register inside = evaluator.WithinLimits(uint64_t{1} << plan_.depth, position);
          inside != ir::kNone)
        pair = builder_.Apply(Op::kSelect, {inside, pair, builder_.Constant({ScalarType::kF32, 1}, 0)});
      words.push_back(builder_.Variable(
          builder_.Pack({builder_.Convert(pair, context_.scheduled.graph.tensors[plan_.b->id].type)})));
    }
  }
  return words;
}

void FragmentEvaluator::Store() {
  TileEvaluator evaluator = Evaluator(plan_.column);
  const View output = {context_.memory.Whole(stage_.tensor), context_.scheduled.graph.Address(stage_)};
  std::vector<Position> positions;
  for (int64_t row = 0; row < thread_.rows; ++row) {
    for (int64_t column = 0; column < plan_.sizes[plan_.column]; column += kColumnsApart)
      positions.push_back(At(row, column));
  }
  evaluator.WriteValues(stage_.value, output, positions);
}

void FragmentEvaluator::StoreInBulk(const BulkTile& tile, int buffer, int map, int64_t panels) {
  TileEvaluator evaluator = Evaluator(plan_.column);
  const auto first_lane = [&](const ir::Builder::Body& body) { builder_.If({thread_.lane * -1}, body); };
  for (int64_t piece = 0; piece < thread_.rows / 2 * tile.Panels(); ++piece) {
    const int64_t first_row = piece / tile.Panels() * 2;
    const int64_t panel = piece % tile.Panels();
    const Index start = (thread_.warp * panels + piece % panels) * (kWarpRows * tile.width);
    std::vector<std::pair<Index, Register>> stores;
    for (int64_t column = 0; column < tile.width; column += kColumnsApart) {
      for (const int half : {0, 1}) {
        const Register value =
            evaluator.Value(stage_.value, At(first_row + half, panel * tile.width + column));
        stores.emplace_back(start + (thread_.row + RowOffset(half)) * tile.width + thread_.pair * 2 + column,
                            builder_.Convert(builder_.Broadcast(value, 2), builder_.buffer(buffer).type));
      }
    }
    first_lane([&] { builder_.Append({Control{Control::kAwaitStores, panels - 1}}); });
    builder_.Append({Control{Control::kWarpBarrier}});
    for (const auto& [offset, value] : stores)
      builder_.Store({buffer, offset + Index::Variable(ir::kLane)}, value);
    builder_.Append({Control{Control::kPublishShared}});
    builder_.Append({Control{Control::kWarpBarrier}});
    first_lane([&] {
      const std::vector<Index> origins = Along(origins_, thread_.warp_row + RowOffset(first_row));
      builder_.Append({ir::BulkStore{map, PanelCorner(tile, origins, panel), {buffer, start}}});
      builder_.Append({Control{Control::kCommitStores}});
    });
  }
}

}  // namespace hone
