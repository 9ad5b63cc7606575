// Straight-line code for the values of a stage over one register tile.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "codegen/loop_ir/builder.h"
#include "codegen/view.h"

namespace hone {

struct Tile {
  struct Side {
    Index origin;
    int64_t count = 1;
  };

  std::vector<Side> sides;  // for each axis of the stage
  int vector_axis = -1;
  int lanes = 1;
};

// Offsets from a tile's origin. Along the vector axis it is the first lane of a vector.
using Position = std::vector<int64_t>;

// The positions that vary `axes`, the last fastest, and are 0 elsewhere.
std::vector<Position> Positions(const Tile& tile, std::span<const int> axes);

// Each value is computed once, however many positions share it, so an evaluator must not outlive the
// block it writes to.
class TileEvaluator {
 public:
  using Accumulators = std::function<ir::Register(int reduction, const Position&)>;

  TileEvaluator(ir::Builder& builder, const Views& views, Tile tile, Accumulators accumulators = {});

  // A scalar if the value is the same in every lane.
  ir::Register Value(const Expr& node, const Position& position);

  // Whether `condition`, over the stage's axes, is at least 0 in every lane or in none, if that is known.
  std::optional<bool> Decide(const Index& condition, const Position& position);
  // The lanes that lie inside the tile; kNone if all do.
  ir::Register ActiveLanes(const Position& position);

  // These convert from and to the view's element type.
  ir::Register Read(const View& view, const Position& position, std::span<const Index> guards = {});
  void Write(const View& view, const Position& position, ir::Register value);

 private:
  int ActiveCount(const Position& position) const;
  std::vector<Index> Coordinates(const Position& position);
  ir::Register Compute(const Node& node, const Position& position);
  ir::Register ReadRaw(const View& view, const Position& position, std::span<const Index> guards);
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
