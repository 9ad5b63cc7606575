#include "search_spaces/reference/plan.h"

#include <algorithm>
#include <cmath>

namespace hone {
namespace {

bool IsZero(const Plan& plan) { return plan.node->op == Op::kConstant && plan.node->constant == 0; }

Texture TextureOf(const Plan& plan) {
  const Node& node = *plan.node;
  if (!IsFloat(node.type) || node.op == Op::kFloor || node.op == Op::kRound) return Texture::kWhole;
  if (node.op == Op::kConstant)
    return node.constant == std::floor(node.constant) ? Texture::kWhole : Texture::kRepetitive;

  const std::span<const Plan> sources = std::span(plan.operands).subspan(node.op == Op::kSelect ? 1 : 0);
  const auto whole = [](const Plan& source) { return source.texture == Texture::kWhole; };
  const auto noisy = [](const Plan& source) { return source.texture == Texture::kNoisy; };
  if (node.op != Op::kDivide && node.op < Op::kSqrt && std::ranges::all_of(sources, whole))
    return Texture::kWhole;
  const bool chooses = node.op == Op::kSelect || node.op == Op::kMin || node.op == Op::kMax;
  const auto repeats = [&](const Plan& source) { return chooses && !noisy(source) && !IsZero(source); };
  return std::ranges::any_of(sources, noisy) && std::ranges::none_of(sources, repeats) ? Texture::kNoisy
                                                                                       : Texture::kRepetitive;
}

}  // namespace

TensorFacts Survey(const TensorValues& input) {
  const bool whole =
      std::ranges::all_of(input.values, [](double value) { return value == std::floor(value); });
  return {whole ? Texture::kWhole : Texture::kNoisy,
          std::ranges::all_of(input.values, [](double value) { return std::isfinite(value); })};
}

Plan MakePlan(const Node& node, const Program& program, std::span<const TensorFacts> facts) {
  Plan plan{.node = &node};
  for (const Expr& operand : node.operands) {
    plan.finite_inputs &= plan.operands.emplace_back(MakePlan(*operand, program, facts)).finite_inputs;
  }
  if (node.op == Op::kLoad) {
    plan.address = Flatten(node.indices, program.tensors[node.id].shape);
    plan.texture = facts[node.id].texture;
    plan.finite_inputs = facts[node.id].finite;
    plan.exponential = facts[node.id].exponential;
  } else {
    plan.texture = TextureOf(plan);
    plan.exponential = (node.op == Op::kExp && node.operands[0]->op == Op::kSubtract) ||
                       ((node.op == Op::kMultiply || node.op == Op::kDivide) &&
                        std::ranges::any_of(plan.operands, &Plan::exponential));
  }
  for (size_t i = 0; plan.exponential && i < plan.operands.size(); ++i) {
    const Node& factor = *node.operands[i];
    if (plan.operands[i].narrow) plan.narrow = plan.operands[i].narrow;
    if (factor.op == Op::kLoad && Bytes(program.tensors[factor.id].type) == 2)
      plan.narrow = program.tensors[factor.id].type;
  }
  return plan;
}

bool IsLeftOpen(const Plan& plan, double a, double b, double result) {
  const bool weighs = plan.exponential && plan.node->op != Op::kExp;
  if (std::isinf(result)) return weighs;
  return std::isnan(result) && (a == 0 || b == 0) && (weighs || plan.node->op == Op::kMultiply);
}

int StridedLoads(const Plan& plan, int axis) {
  const int64_t stride = plan.address.Coefficient(axis);
  int count = plan.address.UsesInQuotient(axis) || (stride != 0 && stride != 1) ? 1 : 0;
  for (const Plan& operand : plan.operands) count += StridedLoads(operand, axis);
  return count;
}

}  // namespace hone
