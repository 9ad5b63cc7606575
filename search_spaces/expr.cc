#include "search_spaces/expr.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "search_spaces/error.h"

namespace hone {
namespace {

// clang-format off
constexpr std::array<OpTraits, static_cast<size_t>(Op::kPack) + 1> kTraits = {{
    {"constant", 0}, {"index", 1}, {"holds", 1}, {"load", 1}, {"reduce", 1}, {"accumulator", 0}, {"convert", 1},
    {"negate", 1}, {"add", 1}, {"subtract", 1}, {"multiply", 1}, {"divide", 8}, {"floor_divide", 24},
    {"modulo", 24}, {"bit_and", 1}, {"shift_right", 1},
    {"less", 1}, {"less_equal", 1}, {"equal", 1}, {"and", 1}, {"or", 1}, {"not", 1}, {"select", 1},
    {"abs", 1}, {"floor", 1}, {"round", 1}, {"min", 2}, {"max", 2}, {"sqrt", 10}, {"rsqrt", 18}, {"exp", 16},
    {"log", 28}, {"tanh", 36}, {"erf", 36}, {"sin", 64}, {"cos", 64}, {"pow", 96},
    {"decay", 12}, {"multiply_add", 1}, {"pack", 4},
}};
// clang-format on

bool IsConstant(const Expr& value) { return value->op == Op::kConstant; }

// Null if no condition among the operands is constant.
Expr FoldCondition(Op op, const std::vector<Expr>& operands) {
  if (op == Op::kSelect && IsConstant(operands[0])) return operands[operands[0]->constant != 0 ? 1 : 2];
  if (op == Op::kNot && IsConstant(operands[0]))
    return Constant(ScalarType::kBool, 1 - operands[0]->constant);
  if (op == Op::kNot && operands[0]->op == Op::kHolds) return Holds(Index(-1) - operands[0]->indices[0]);
  if (op != Op::kAnd && op != Op::kOr) return nullptr;
  for (const int side : {0, 1}) {
    if (!IsConstant(operands[side])) continue;
    const bool decides = (operands[side]->constant != 0) == (op == Op::kOr);
    return operands[decides ? side : 1 - side];
  }
  return nullptr;
}

}  // namespace

const OpTraits& Traits(Op op) { return kTraits[static_cast<size_t>(op)]; }

Expr Make(Node node) {
  node.axis_mask = node.op == Op::kAccumulator ? ~uint64_t{0} : 0;
  node.size = node.depth = 1;
  for (const Index& index : node.indices) node.axis_mask |= index.VariableMask();
  for (const Expr& operand : node.operands) {
    node.axis_mask |= operand->axis_mask;
    node.size = std::min(node.size + operand->size, int64_t{1} << 40);
    node.depth = std::max(node.depth, operand->depth + 1);
  }
  for (const int axis : node.axes) node.axis_mask &= ~(uint64_t{1} << axis);
  return std::make_shared<const Node>(std::move(node));
}

Expr Constant(ScalarType type, double value) {
  return Make({.type = type, .constant = RoundTo(type, value)});
}

Expr Holds(const Index& condition) {
  if (condition.IsConstant()) return Constant(ScalarType::kBool, condition.constant() >= 0 ? 1 : 0);
  return Make({.op = Op::kHolds, .type = ScalarType::kBool, .indices = {condition}});
}

Expr Convert(const Expr& value, ScalarType storage) {
  if (value->type == storage) return value;
  if (IsConstant(value)) return Constant(ComputeType(storage), RoundTo(storage, value->constant));
  return Make({.op = Op::kConvert, .type = ComputeType(storage), .operands = {value}, .storage = storage});
}

Expr Apply(Op op, std::vector<Expr> operands) {
  if (Expr folded = FoldCondition(op, operands)) return folded;
  const bool compares = op == Op::kLess || op == Op::kLessEqual || op == Op::kEqual;
  const ScalarType type = compares ? ScalarType::kBool : operands.back()->type;
  return Make({.op = op, .type = type, .operands = std::move(operands)});
}

double Identity(Op combiner, ScalarType type) {
  if (combiner == Op::kAdd) return 0;
  return RoundTo(type, combiner == Op::kMax ? -INFINITY : INFINITY);
}

void ForEachNode(const Expr& root, const std::function<void(const Expr&)>& visit) {
  std::unordered_set<const Node*> seen;
  const auto walk = [&](const auto& self, const Expr& node) -> void {
    if (!seen.insert(node.get()).second) return;
    for (const Expr& operand : node->operands) self(self, operand);
    visit(node);
  };
  walk(walk, root);
}

Expr Rewrite(const Expr& root, const std::function<Expr(const Expr&)>& rewrite) {
  std::unordered_map<const Node*, Expr> rewritten;
  ForEachNode(root, [&](const Expr& node) {
    Node copy = *node;
    for (Expr& operand : copy.operands) operand = rewritten.at(operand.get());
    Expr rebuilt = node;
    if (copy.operands != node->operands) rebuilt = Make(std::move(copy));
    rewritten[node.get()] = rewrite(rebuilt);
  });
  return rewritten.at(root.get());
}

Expr SubstituteAxes(const Expr& root, std::span<const Index> values) {
  return Rewrite(root, [&](const Expr& node) {
    if (node->indices.empty() && node->axes.empty()) return node;
    Node copy = *node;
    for (Index& index : copy.indices) index = index.Substitute(values);
    for (Index& guard : copy.guards) guard = guard.Substitute(values);
    for (int& axis : copy.axes) {
      axis = values[axis].AsVariable();
      HONE_CHECK(axis >= 0);
    }
    return Make(std::move(copy));
  });
}

bool SameNode(const Node& a, const Node& b) {
  const auto fields = [](const Node& node) {
    return std::tie(node.op, node.type, node.id, node.combiner, node.storage, node.fusing, node.operands,
                    node.indices, node.guards, node.axes);
  };
  return std::bit_cast<uint64_t>(a.constant) == std::bit_cast<uint64_t>(b.constant) && fields(a) == fields(b);
}

Expr NodeSharer::Share(const Expr& root) {
  return Rewrite(root, [&](const Expr& node) {
    std::vector<Expr>& alike = seen_[{node->op, node->operands, node->indices}];
    const auto same = std::ranges::find_if(alike, [&](const Expr& other) { return SameNode(*other, *node); });
    return same != alike.end() ? *same : alike.emplace_back(node);
  });
}

int64_t Cost(const Expr& root) {
  int64_t cost = 0;
  ForEachNode(root, [&](const Expr& node) { cost += Traits(node->op).cost; });
  return cost;
}

}  // namespace hone
