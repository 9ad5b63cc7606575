// What the rules of a search space know of a stage: who uses which axes, and with what strides.
#pragma once

#include <cstdint>
#include <vector>

#include "search_spaces/graph/stage_graph.h"

namespace hone {

struct Access {
  static constexpr int64_t kIrregular = INT64_MAX;

  uint64_t axes = 0;
  std::vector<int64_t> strides;  // in elements, for each axis; kIrregular under a quotient
  int tensor = 0;
  int element_bytes = 0;
  int operand = -1;  // its position in Operands(stage), or -1 outside the reductions
  bool store = false;
  bool guarded = false;
  bool stageable = false;
  bool constant = false;

  bool Uses(int axis) const { return axis >= 0 && (axes >> axis & 1) != 0; }
  // Whether a vector along `axis` is neither one element nor consecutive ones.
  bool Scattered(int axis) const { return Uses(axis) && strides[axis] != 1; }
};

// Instructions that run once for each point of `axes`.
struct Arithmetic {
  uint64_t axes = 0;
  bool in_reduction = false;
  double cost = 0;
};

struct AccessPattern {
  std::vector<Access> accesses;  // the loads, then the store
  std::vector<Arithmetic> arithmetic;
  uint64_t conditioned_axes = 0;  // those that a guard or a condition on indices uses
  int widest_bytes = 0;
  int64_t term_cost = 0;
  int64_t value_cost = 0;
  int64_t epilogue_cost = 0;  // the part of it that depends on the reductions
  bool multiply_add = false;  // whether every term is the product of two loads
};

AccessPattern Analyze(const StageGraph& graph, const Stage& stage);

}  // namespace hone
