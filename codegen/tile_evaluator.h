// Straight-line code for the values of a stage over one register tile.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "codegen/loop_ir/builder.h"
#include "codegen/view.h"
#include "search_spaces/graph/stage_graph.h"

namespace hone {

struct Tile {
  struct Side {
    Index origin;
    int64_t count = 1;
    int64_t step = 0;  // between positions; 0 if they are consecutive points, or vectors
  };

  std::vector<Side> sides;  // for each axis of the stage
  int vector_axis = -1;
  int lanes = 1;
  // The extents of the axes, if the tile may reach past them, as a GPU thread's does. Accesses are then
  // masked, and are never rearranged with shuffles.
  std::vector<int64_t> limits;
};

// Offsets from a tile's origin. Along the vector axis it is the first lane of a vector.
using Position = std::vector<int64_t>;

// The positions that vary `axes`, the last fastest, and are 0 elsewhere.
std::vector<Position> Positions(const Tile& tile, std::span<const int> axes);

class TileEvaluator;

// For each reduction, a register for each of a tile's spatial positions.
using Totals = std::vector<std::vector<ir::Register>>;

// Computes the stage's value from `totals` at each of `positions`, and stores it.
void EmitEpilogue(ir::Builder& builder, const Stage& stage, const Views& views, const View& output,
                  const Tile& tile, const std::vector<Position>& positions, const Totals& totals,
                  const TileEvaluator* outer = nullptr);

// Each value is computed once, however many positions share it, so an evaluator must not outlive the
// block it writes to.
class TileEvaluator {
 public:
  using Accumulators = std::function<ir::Register(int reduction, const Position&)>;

  TileEvaluator(ir::Builder& builder, const Views& views, Tile tile, Accumulators accumulators = {});

  // A scalar if the value is the same in every lane.
  ir::Register Value(const Expr& node, const Position& position);

  // The `size` elements of a load from the position on along the last axis, as one scalar word.
  ir::Register Group(const Expr& load, const Position& position, int size);
  // Takes over the values of an evaluator of an enclosing block, whose tile differs only along axes that
  // they do not depend on.
  void Inherit(const TileEvaluator& outer) { values_ = outer.values_; }

  // Combines the reduction's term into the variable `total`, in the lanes of `mask`.
  void Accumulate(const Reduction& reduction, const Position& position, ir::Register total,
                  ir::Register mask);

  // Whether `condition`, over the stage's axes, is at least 0 in every lane or in none, if that is known.
  std::optional<bool> Decide(const Index& condition, const Position& position);
  // Where the position is within the limits of the axes in the mask; kNone if that is certain.
  ir::Register WithinLimits(uint64_t axes, const Position& position);
  // The lanes that lie inside the tile; kNone if all do.
  ir::Register ActiveLanes(const Position& position);

  // Where the elements are, and where they may be read: kNone if everywhere, and nothing if nowhere.
  ir::Address Locate(const View& view, const Position& position);
  std::optional<ir::Register> Readable(const View& view, const Position& position,
                                       std::span<const Index> guards);
  // In the view's element type.
  ir::Register ReadRaw(const View& view, const Position& position, std::span<const Index> guards);

  // These convert from and to the view's element type.
  ir::Register Read(const View& view, const Position& position, std::span<const Index> guards = {});
  void Write(const View& view, const Position& position, ir::Register value);
  void WriteValues(const Expr& node, const View& view, const std::vector<Position>& positions);

 private:
  int ActiveCount(const Position& position) const;
  int64_t PlaceOf(const Node& node, const Position& position) const;
  std::vector<Index> Coordinates(const Position& position);
  ir::Register Compute(const Node& node, const Position& position);
  std::optional<ir::Register> MultiplyAdd(const Node& node, const Position& position);
  std::optional<ir::Register> Mask(std::span<const Index> conditions, const Position& position);
  std::vector<Index> Limits(uint64_t axes) const;

  ir::Register ReadStrided(const ir::Address& address, int active);
  ir::Register ReadTransposed(const View& view, const Position& position, int row_axis);

  ir::Builder& builder_;
  const Views& views_;
  Tile tile_;
  Accumulators accumulators_;
  std::map<std::pair<const Node*, int64_t>, ir::Register> values_;
  std::map<std::pair<ir::Address, int>, ir::Register> loads_;  // unguarded, by address and active lanes
};

}  // namespace hone
