// A warpgroup's share of a stage's tile, in registers. Thread t has, of each 64 rows,
//
//   rows     16 * (t / 32) + t % 32 / 4, and the one 8 further on
//   columns  2 * (t % 4) and the next, of every 8
//
// which is how wgmma leaves its results, and how it takes a first operand from registers.
#pragma once

#include "codegen/gpu/shared_memory.h"
#include "codegen/group_lowering.h"
#include "codegen/tile_evaluator.h"
#include "search_spaces/gpu/warpgroup_plan.h"

namespace hone {

// For each of a thread's rows: its f32 scalars, by column; or the row's one value.
using Fragment = std::vector<std::vector<ir::Register>>;

// A thread's place among those that share a tile.
struct FragmentThread {
  Index warp;       // in its block
  Index first_row;  // of its warpgroup, in the tile
  Index warp_row;   // and of its warp
  Index lane;
  Index row;         // among its warp's first eight
  Index pair;        // of columns, among the first four
  int64_t rows = 0;  // how many it has
};

// Evaluates one stage on a thread's points. Loads of the tensors in `held` come from registers.
class FragmentEvaluator {
 public:
  FragmentEvaluator(const GroupContext& context, const FragmentStage& plan, const FragmentThread& thread,
                    std::vector<Index> origins, const std::map<int, Fragment>& held,
                    const Fragment* sums = nullptr);

  // With `by_column`, at each column. Else once for each row.
  Fragment Evaluate(const Expr& value, bool by_column);
  // The stage's value, after its reductions along the columns, if it has any.
  Fragment Results();
  // Of a product: the registers of its held first operand, 16 deep, for the thread's rows `row` and the next.
  std::vector<ir::Register> FirstOperand(int64_t row, int64_t first_depth);

  // Of the host. A warp's results go to the copy engine through `panels` shared panels of its own, in
  // `buffer`.
  void Store();
  void StoreInBulk(const BulkTile& tile, int buffer, int map, int64_t panels);

 private:
  // Adds the coordinates of a row of the tile.
  std::vector<Index> Along(std::vector<Index> point, const Index& row) const;
  Position At(int64_t row, int64_t column) const;
  TileEvaluator Evaluator(int vector_axis);
  ir::Register Held(const Fragment& fragment, const Position& position, int vector_axis);
  ir::Register Reduce(const Reduction& reduction, TileEvaluator& evaluator, int64_t row);

  const GroupContext& context_;
  ir::Builder& builder_;
  const FragmentStage& plan_;
  const Stage& stage_;
  const FragmentThread& thread_;
  std::vector<Index> origins_;
  const std::map<int, Fragment>& held_;
  std::vector<Fragment> sums_;  // for each reduction
  Views views_;
  std::vector<Position> rows_;
};

}  // namespace hone
