#include "search_spaces/graph/access_pattern.h"

#include <algorithm>

#include "search_spaces/arithmetic.h"
#include "search_spaces/legality.h"

namespace hone {
namespace {

Access Describe(const StageGraph& graph, const Stage& stage, int tensor, const Index& address) {
  Access access{
      .axes = address.VariableMask(), .tensor = tensor, .element_bytes = Bytes(graph.tensors[tensor].type)};
  for (int axis = 0; axis < Count(stage.axes); ++axis) {
    access.strides.push_back(address.UsesInQuotient(axis) ? Access::kIrregular : address.Coefficient(axis));
  }
  access.constant = graph.tensors[tensor].role == Role::kConstant;
  return access;
}

void AddArithmetic(AccessPattern& pattern, uint64_t axes, bool in_reduction, double cost) {
  const auto same = std::ranges::find_if(pattern.arithmetic, [&](const Arithmetic& other) {
    return other.axes == axes && other.in_reduction == in_reduction;
  });
  (same != pattern.arithmetic.end() ? *same
                                    : pattern.arithmetic.emplace_back(Arithmetic{axes, in_reduction, 0}))
      .cost += cost;
}

}  // namespace

AccessPattern Analyze(const StageGraph& graph, const Stage& stage) {
  AccessPattern pattern{
      .widest_bytes = WidestBytes(stage), .term_cost = TermCost(stage), .value_cost = Cost(stage.value)};
  const std::vector<Expr> operands = Operands(stage);
  const auto add = [&](const Expr& node, bool in_reduction) {
    if (node->op != Op::kLoad) {
      if (node->op == Op::kHolds) pattern.conditioned_axes |= node->axis_mask;
      return AddArithmetic(pattern, node->axis_mask, in_reduction, Traits(node->op).cost);
    }
    Access& access = pattern.accesses.emplace_back(Describe(graph, stage, node->id, graph.Address(*node)));
    if (in_reduction) access.operand = static_cast<int>(std::ranges::find(operands, node) - operands.begin());
    access.guarded = !node->guards.empty();
    access.stageable = in_reduction && CanStage(graph, stage, *node);
    for (const Index& guard : node->guards) pattern.conditioned_axes |= guard.VariableMask();
  };

  pattern.multiply_add = !stage.reductions.empty();
  std::vector<const Node*> seen;
  for (const Reduction& reduction : stage.reductions) {
    ForEachNode(reduction.term, [&](const Expr& node) {
      if (node->op == Op::kLoad && std::ranges::count(seen, node.get()) > 0) return;
      if (node->op == Op::kLoad) seen.push_back(node.get());
      add(node, true);
    });
    const bool fuses = reduction.combiner == Op::kAdd && reduction.term->op == Op::kMultiply;
    if (!fuses) AddArithmetic(pattern, ~uint64_t{0}, true, Traits(reduction.combiner).cost);
    pattern.multiply_add &= fuses && reduction.term->depth == 2 && IsFloat(reduction.term->type);
  }
  ForEachNode(stage.value, [&](const Expr& node) {
    add(node, false);
    if (node->axis_mask == ~uint64_t{0}) pattern.epilogue_cost += Traits(node->op).cost;
  });
  pattern.accesses.emplace_back(Describe(graph, stage, stage.tensor, graph.Address(stage))).store = true;
  return pattern;
}

}  // namespace hone
