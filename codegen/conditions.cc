#include "codegen/conditions.h"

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
