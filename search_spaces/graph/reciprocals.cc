#include "search_spaces/graph/reciprocals.h"

#include <cmath>

namespace hone {
namespace {

constexpr double kLeastReuse = 8;

// The reciprocal of a very large or very small y is not normal, so both sides are first scaled by a
// power of two. That overflows or underflows only where the quotient does.
Expr ByReciprocal(const Expr& x, const Expr& y) {
  const ScalarType type = y->type;
  const double limit = std::ldexp(1, -Traits(type).min_exponent / 2 + 1);
  const auto number = [&](double value) { return Constant(type, value); };
  if (y->op == Op::kConstant && std::abs(y->constant) < limit && std::abs(y->constant) > 1 / limit) {
    return Apply(Op::kMultiply, {x, number(1 / y->constant)});
  }
  const Expr size = Apply(Op::kAbs, {y});
  const Expr upward =
      Apply(Op::kSelect, {Apply(Op::kLess, {size, number(1 / limit)}), number(limit), number(1)});
  const Expr scale = Apply(Op::kSelect, {Apply(Op::kLess, {number(limit), size}), number(1 / limit), upward});
  return Apply(Op::kMultiply, {Apply(Op::kMultiply, {x, scale}),
                               Apply(Op::kDivide, {number(1), Apply(Op::kMultiply, {y, scale})})});
}

}  // namespace

bool DecidesOnFloats(const Program& program) {
  bool decides = false;
  for (const Definition& definition : program.definitions) {
    decides |= IsFloat(definition.value->type) && !IsFloat(program.tensors[definition.tensor].type);
    ForEachNode(definition.value, [&](const Expr& node) {
      const bool from_float = !node->operands.empty() && IsFloat(node->operands[0]->type);
      decides |= from_float && (!IsFloat(node->type) || node->op == Op::kFloor || node->op == Op::kRound);
    });
  }
  return decides;
}

void MultiplyByReciprocals(Stage& stage) {
  const auto replace = [&](const Expr& node) {
    const bool reused =
        node->op == Op::kDivide && stage.Points(node->axis_mask & stage.SpatialMask()) >=
                                       kLeastReuse * stage.Points(node->operands[1]->axis_mask);
    return reused ? ByReciprocal(node->operands[0], node->operands[1]) : node;
  };
  stage.value = Rewrite(stage.value, replace);
}

}  // namespace hone
