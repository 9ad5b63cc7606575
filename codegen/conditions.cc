#include "codegen/conditions.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace hone {
namespace {

void AddConjuncts(const Node& condition, std::set<Index>& found) {
  if (condition.op == Op::kHolds) found.insert(condition.indices[0]);
  if (condition.op != Op::kAnd) return;
  for (const Expr& operand : condition.operands) AddConjuncts(*operand, found);
}

// The conditions without which `value` is `otherwise`.
void AddSupport(const Node& value, double otherwise, std::set<Index>& found) {
  if (otherwise == 0) found.insert(value.guards.begin(), value.guards.end());
  if (otherwise == 0 && value.op == Op::kConvert) AddSupport(*value.operands[0], 0, found);
  if (value.op == Op::kSelect && value.operands[2]->op == Op::kConstant &&
      value.operands[2]->constant == otherwise) {
    AddConjuncts(*value.operands[0], found);
  }
}

}  // namespace

std::vector<Index> UnmaskedSteps(const StageGraph& graph, const Group& group, std::span<const Index> starts,
                                 std::span<const int64_t> sizes, int64_t step) {
  // The mask is in the maximum's term, or in the value of the stage that this loads.
  const auto weighs = [&](const auto& member) { return graph.stages[member.first].value->op == Op::kDecay; };
  int position = std::ranges::find_if(group.axes, weighs)->first;
  Expr x = graph.stages[position].value->operands[0]->operands[0];
  if (x->op == Op::kLoad && x->guards.empty() && group.axes.contains(graph.Producer(x->id)))
    x = graph.stages[position = graph.Producer(x->id)].value;
  std::set<Index> conditions;
  AddSupport(*x, -INFINITY, conditions);

  const Stage& stage = graph.stages[position];
  std::vector<Index> ends;
  for (const Index& condition : conditions) {
    // Its greatest value in the tile, where the stepped axis is 0. It falls along that axis.
    const int64_t fall = -condition.Coefficient(stage.SteppedAxis());
    std::vector<Index> corner(stage.axes.size());
    uint64_t known = uint64_t{1} << stage.SteppedAxis();
    bool affine = !condition.UsesInQuotient(stage.SteppedAxis());
    for (size_t axis = 0; axis < starts.size(); ++axis) {
      if ((group.tied >> axis & 1) == 0) continue;
      const int own = group.axes.at(position)[axis];
      corner[own] = starts[axis] + (condition.Coefficient(own) > 0 ? sizes[axis] - 1 : 0);
      known |= uint64_t{1} << own;
      affine &= !condition.UsesInQuotient(own);
    }
    if (fall > 0 && affine && (condition.VariableMask() & ~known) == 0)
      ends.push_back(condition.Substitute(corner).Quotient(fall * step) + 1);
  }
  return ends;
}

std::vector<Index> AllConditions(const Stage& stage) {
  std::set<Index> found;
  ForEachNode(stage, [&](const Expr& node) {
    found.insert(node->guards.begin(), node->guards.end());
    if (node->op == Op::kHolds) found.insert(node->indices[0]);
  });
  return {found.begin(), found.end()};
}

std::vector<Index> ResultConditions(const Stage& stage) {
  std::set<Index> found;
  const Node& value = *stage.value;
  if (value.op == Op::kSelect && value.operands[2]->axis_mask != ~uint64_t{0})
    AddConjuncts(*value.operands[0], found);
  return {found.begin(), found.end()};
}

std::vector<Index> TermConditions(const Reduction& reduction) {
  const Node& term = *reduction.term;
  std::set<Index> found;
  AddSupport(term, Identity(reduction.combiner, term.type), found);
  if (reduction.combiner == Op::kAdd && term.op == Op::kMultiply) {
    for (const Expr& factor : term.operands) AddSupport(*factor, 0, found);
  }
  return {found.begin(), found.end()};
}

}  // namespace hone
