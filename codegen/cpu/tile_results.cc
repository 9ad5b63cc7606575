#include "codegen/cpu/tile_results.h"

#include <algorithm>
#include <numeric>

#include "codegen/loop_ir/shuffles.h"
#include "search_spaces/arithmetic.h"

namespace hone {

using ir::Register;

TileResults::TileResults(ir::Builder& builder, const Nest& nest, const Tile& tile)
    : builder_(builder), nest_(nest), stage_(*nest.stage), tile_(tile), axes_(stage_.spatial) {
  if (!stage_.IsSpatial(tile.vector_axis)) tile_ = {tile.sides, -1, 1};
  // What varies along the inner axis stays in registers for the whole step, so that axis is the short one.
  int64_t rows = 1;
  int64_t vectors = 1;
  std::iota(axes_.begin(), axes_.end(), 0);
  for (const int axis : axes_) {
    (axis == tile_.vector_axis ? vectors : rows) *=
        CeilDiv(tile.sides[axis].count, axis == tile_.vector_axis ? tile.lanes : 1);
  }
  const bool vectors_outside = !stage_.reductions.empty() && vectors > rows;
  std::ranges::stable_partition(axes_,
                                [&](int axis) { return (axis == tile_.vector_axis) == vectors_outside; });
  positions_ = Positions(tile_, axes_);

  for (const Reduction& reduction : stage_.reductions) {
    const ScalarType type = reduction.term->type;
    const Register identity = builder.Constant({type, tile.lanes}, Identity(reduction.combiner, type));
    for (Register& variable : accumulators_.emplace_back(positions_.size() * nest.schedule->accumulators))
      variable = builder.Variable(identity);
  }
}

Register TileResults::Accumulator(int reduction, int place, int term) const {
  const int copies = nest_.schedule->accumulators;
  return accumulators_[reduction][place * copies + term % copies];
}

Totals TileResults::MergeAccumulators() {
  Totals totals(stage_.reductions.size());
  for (int i = 0; i < Count(totals); ++i) {
    const Op combiner = stage_.reductions[i].combiner;
    for (int place = 0; place < Count(positions_); ++place) {
      std::vector<Register> parts(nest_.schedule->accumulators);
      for (int copy = 0; copy < Count(parts); ++copy) parts[copy] = Accumulator(i, place, copy);
      for (size_t next = 0; next + 1 < parts.size(); next += 2)
        parts.push_back(builder_.Apply(combiner, {parts[next], parts[next + 1]}));
      totals[i].push_back(parts.back());
    }
    if (tile_.lanes == 1) totals[i] = ir::ReduceLanesOfEach(builder_, combiner, totals[i]);
  }
  return totals;
}

void TileResults::AddEarlierTiles(Totals& totals) {
  Index earlier = -1;
  for (const Span& span : std::span(nest_.box).subspan(stage_.spatial)) earlier = earlier + span.start;
  for (int i = 0; i < Count(totals); ++i) {
    const ScalarType type = builder_.buffer(nest_.partials[i].buffer).type;
    for (Register& total : totals[i]) total = builder_.Variable(builder_.Convert(total, type));
  }
  builder_.If({earlier}, [&] {
    TileEvaluator evaluator(builder_, nest_.views, tile_);
    for (int i = 0; i < Count(totals); ++i) {
      for (int place = 0; place < Count(positions_); ++place) {
        const Register stored = evaluator.Read(nest_.partials[i], positions_[place]);
        builder_.Assign(totals[i][place],
                        builder_.Apply(stage_.reductions[i].combiner, {stored, totals[i][place]}));
      }
    }
  });
}

void TileResults::Complete(Totals totals) {
  for (int i = 0; i < Count(totals); ++i) {
    for (Register& total : totals[i]) total = builder_.Convert(total, stage_.reductions[i].term->type);
  }
  if (nest_.schedule->rolled_epilogue) return RolledEpilogue(totals);
  Epilogue(tile_, positions_, totals);
}

void TileResults::Finish(const TileEvaluator* invariants) {
  if (stage_.reductions.empty())
    return EmitEpilogue(builder_, stage_, nest_.views, nest_.output, tile_, positions_, {}, invariants);
  Totals totals = MergeAccumulators();
  const auto finish = [&] { Complete(totals); };
  if (nest_.partials.empty()) return finish();

  AddEarlierTiles(totals);
  if (stage_.value->op == Op::kAccumulator && nest_.partials[0].buffer == nest_.output.buffer)
    return finish();
  std::vector<Index> complete;
  for (int axis = stage_.spatial; axis < Count(stage_.axes); ++axis) {
    for (const Index& end : nest_.box[axis].ends) complete.push_back(end - stage_.axes[axis].extent);
  }
  builder_.If(std::move(complete), finish, [&] {
    TileEvaluator evaluator(builder_, nest_.views, tile_);
    for (int i = 0; i < Count(totals); ++i) {
      for (int place = 0; place < Count(positions_); ++place)
        evaluator.Write(nest_.partials[i], positions_[place], totals[i][place]);
    }
  });
}

void TileResults::Epilogue(const Tile& tile, const std::vector<Position>& positions, const Totals& totals) {
  EmitEpilogue(builder_, stage_, nest_.views, nest_.output, tile, positions, totals);
}

// The accumulators pass through a stack buffer of [row][rest of the tile][lane].
void TileResults::RolledEpilogue(const Totals& totals) {
  const auto rows_along = [&](int axis) { return axis == tile_.vector_axis ? 0 : tile_.sides[axis].count; };
  const auto longest = std::ranges::max_element(axes_, {}, rows_along);
  if (longest == axes_.end() || rows_along(*longest) <= 1) return Epilogue(tile_, positions_, totals);
  const int axis = *longest;
  Tile row = tile_;
  row.sides[axis].count = 1;
  const std::vector<Position> in_row = Positions(row, axes_);
  const auto address = [&](int buffer, const Index& row_number, int64_t place) {
    return ir::Address{buffer, (row_number * Count(in_row) + place) * tile_.lanes +
                                   (tile_.lanes > 1 ? Index::Variable(ir::kLane) : 0)};
  };

  std::vector<int> buffers;
  for (int i = 0; i < Count(totals); ++i) {
    buffers.push_back(builder_.AddBuffer(
        {"totals", stage_.reductions[i].term->type, int64_t{Count(positions_)} * tile_.lanes}));
    for (int place = 0; place < Count(positions_); ++place) {
      Position position = positions_[place];
      const int64_t row_number = std::exchange(position[axis], 0);
      builder_.Store(address(buffers[i], row_number, std::ranges::find(in_row, position) - in_row.begin()),
                     totals[i][place]);
    }
  }
  builder_.For("row", {0}, {tile_.sides[axis].count}, [&](const Index& counter) {
    row.sides[axis].origin = tile_.sides[axis].origin + counter;
    Totals loaded(totals.size());
    for (int i = 0; i < Count(totals); ++i) {
      for (int place = 0; place < Count(in_row); ++place)
        loaded[i].push_back(builder_.Load(address(buffers[i], counter, place), tile_.lanes));
    }
    Epilogue(row, in_row, loaded);
  });
}

}  // namespace hone
