#pragma once

#include <vector>

#include "codegen/cpu/nest.h"
#include "codegen/tile_evaluator.h"

namespace hone {

// The accumulators of one register tile, from their first value to the stores of the epilogue.
class TileResults {
 public:
  // Declares the accumulators. `tile` has its spatial sides set.
  TileResults(ir::Builder& builder, const Nest& nest, const Tile& tile);

  // The spatial positions, in the order that keeps the fewest operands live.
  const std::vector<Position>& positions() const { return positions_; }

  // For each reduction, all of its variables.
  const Totals& accumulators() const { return accumulators_; }
  // The variable that unrolled term number `term` of `reduction` goes to, at positions()[place].
  ir::Register Accumulator(int reduction, int place, int term) const;

  // Merges partial results, and stores them, or the stage's value if the reductions are complete.
  // `invariants`, if not null, has values computed outside the tile's loop.
  void Finish(const TileEvaluator* invariants);

 private:
  Totals MergeAccumulators();
  void AddEarlierTiles(Totals& totals);
  void Complete(Totals totals);
  void Epilogue(const Tile& tile, const std::vector<Position>& positions, const Totals& totals);
  void RolledEpilogue(const Totals& totals);

  ir::Builder& builder_;
  const Nest& nest_;
  const Stage& stage_;
  Tile tile_;  // scalar if vectors run along a reduction
  std::vector<int> axes_;
  std::vector<Position> positions_;
  Totals accumulators_;
};

}  // namespace hone
