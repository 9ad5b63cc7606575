// A program in the form that schedules talk about: a list of perfect loop nests.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "search_spaces/program.h"

namespace hone {

inline constexpr int kMaxReductionsPerStage = 4;

struct Reduction {
  Op combiner = Op::kAdd;
  Expr term;
};

// A stage in the loop of an online reduction runs once for each step, in its host's tile.
struct Stepping {
  int host = 0;   // a tensor
  int axis = -1;  // the one, if any, of which it sees only the step's part
  // If set, the stage's tensor starts as this, and is carried from step to step.
  std::optional<double> initial;
  int running = -1;  // the carried tensor, if any, that it means to read as the steps before have left it
};

// For each point of the spatial axes: accumulate every reduction over the remaining axes, then store
// `value`, which reads the results as kAccumulator nodes. Every axis has an extent of at least 2, and
// equal subexpressions are one node.
struct Stage {
  int tensor = 0;
  std::vector<Index> subscripts;
  std::vector<Axis> axes;
  int spatial = 0;  // how many of `axes`, from the first, are spatial
  std::vector<Reduction> reductions;
  Expr value;
  std::vector<int> reads;  // the tensors it loads
  std::optional<Stepping> stepping;
  int64_t pieces = 1;  // if it takes a piece of a split reduction, how many there are

  int SteppedAxis() const { return stepping ? stepping->axis : -1; }
  std::optional<double> Initial() const { return stepping ? stepping->initial : std::nullopt; }
  bool IsSpatial(int axis) const { return axis < spatial; }
  double Points(uint64_t axis_mask = ~uint64_t{0}) const;
  std::vector<int64_t> Extents() const;
  uint64_t SpatialMask() const { return (uint64_t{1} << spatial) - 1; }
};

struct StageGraph {
  std::vector<Tensor> tensors;  // the program's, then any that rewrites add
  std::vector<Stage> stages;    // producers first

  // The stage that writes `tensor`, or -1.
  int Producer(int tensor) const;
  std::vector<int> Consumers(int tensor) const;
  // The extent of the axis of the online reduction that the stage hosts, or 0.
  int64_t SteppedExtent(int stage) const;
  bool HostsSteps(int stage) const { return SteppedExtent(stage) > 0; }

  // Row-major element offsets, over the stage's axes.
  Index Address(const Node& load) const { return Flatten(load.indices, tensors[load.id].shape); }
  Index Address(const Stage& stage) const { return Flatten(stage.subscripts, tensors[stage.tensor].shape); }
};

// Gives its own stage to each reduction that is nested, or does not fit the statement around it.
// Drops stages that are empty or unused.
StageGraph BuildStageGraph(const Program& program);

// Each distinct node of the reductions' terms, then of the value, operands first.
void ForEachNode(const Stage& stage, const std::function<void(const Expr&)>& visit);

// The distinct loads in the reductions' terms. A Staging names one by its position here.
std::vector<Expr> Operands(const Stage& stage);

// Whether the stage has one reduction, a sum of the product of its two operands.
bool IsProductOfTwoLoads(const Stage& stage);

// For rewrites. Applies `map` to each term and the value.
void MapExpressions(Stage& stage, const std::function<Expr(const Expr&)>& map);
// For rewrites. Replaces axis a by values[a] throughout.
void SubstituteAxes(Stage& stage, std::span<const Index> values);
// For rewrites. Restores the invariants of Stage.
void Normalize(Stage& stage);
// For rewrites. Adds a temporary with the stage's spatial shape, and makes the stage write it.
void GiveTemporary(Stage& stage, std::string name, StageGraph& graph);

Expr Load(const StageGraph& graph, int tensor, std::vector<Index> subscripts);
Expr AccumulatorOf(const Stage& stage, int reduction);
// Variables 0 .. count-1.
std::vector<Index> Variables(int count);

}  // namespace hone
