#include "search_spaces/language/operators.h"

#include <algorithm>
#include <array>

#include "search_spaces/arithmetic.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

enum class Takes : uint8_t { kNumbers, kFloats, kIntegers, kConditions };

struct Signature {
  std::string_view name;
  int arity;
  Op op;
  Takes takes;
};

using enum Op;
using enum Takes;

// clang-format off
constexpr auto kSignatures = std::to_array<Signature>({
    {"+", 2, kAdd, kNumbers}, {"-", 2, kSubtract, kNumbers}, {"-", 1, kNegate, kNumbers},
    {"*", 2, kMultiply, kNumbers}, {"/", 2, kDivide, kFloats},
    {"//", 2, kFloorDivide, kIntegers}, {"%", 2, kModulo, kIntegers}, {"&", 2, kBitAnd, kIntegers},
    {">>", 2, kShiftRight, kIntegers},
    {"<", 2, kLess, kNumbers}, {"<=", 2, kLessEqual, kNumbers}, {"==", 2, kEqual, kNumbers},
    {"and", 2, kAnd, kConditions}, {"or", 2, kOr, kConditions}, {"not", 1, kNot, kConditions},
    {"select", 3, kSelect, kNumbers},
    {"abs", 1, kAbs, kNumbers}, {"floor", 1, kFloor, kNumbers}, {"round", 1, kRound, kNumbers},
    {"min", 2, kMin, kNumbers}, {"max", 2, kMax, kNumbers},
    {"sqrt", 1, kSqrt, kFloats}, {"rsqrt", 1, kRsqrt, kFloats}, {"exp", 1, kExp, kFloats},
    {"log", 1, kLog, kFloats}, {"tanh", 1, kTanh, kFloats}, {"erf", 1, kErf, kFloats},
    {"sin", 1, kSin, kFloats}, {"cos", 1, kCos, kFloats}, {"pow", 2, kPow, kFloats},
});
// clang-format on

const Signature& FindSignature(const std::string& name, int arity) {
  const Signature* named = nullptr;
  std::vector<std::string> known = {"pad"};
  for (const Signature& signature : kSignatures) {
    if (signature.name == name && signature.arity == arity) return signature;
    if (signature.name == name) named = &signature;
    known.emplace_back(signature.name);
  }
  if (name == "sum" || (arity == 1 && (name == "min" || name == "max"))) {
    Fail("a reduction names its indices, as in {}[k](x[k])", name);
  }
  if (named != nullptr) Fail("'{}' takes {} argument(s), not {}", name, named->arity, arity);
  Fail("unknown function '{}'{}", name, Suggest(name, known));
}

void Promote(const Signature& signature, std::span<Expr> operands, ScalarType widest_float) {
  ScalarType type = ScalarType::kI32;
  for (const Expr& operand : operands) type = std::max(type, operand->type);
  if (signature.takes == kIntegers && IsFloat(type)) {
    Fail("'{}' works on integers, not {}; convert with i32(...)", signature.name, Name(type));
  }
  if (signature.takes == kFloats && !IsFloat(type)) type = widest_float;
  for (Expr& operand : operands) {
    operand = signature.takes == kConditions ? AsCondition(operand) : Convert(operand, type);
  }
}

// A comparison of two expressions of indices, in the form that proofs and loop splitting read; else null.
Expr CompareIndices(Op op, const std::vector<Expr>& operands) {
  const std::optional<Index> left = AsIndex(operands.front());
  const std::optional<Index> right = AsIndex(operands.back());
  if (!left || !right) return nullptr;
  const Index gap = *right - *left;
  if (op == kLess) return Holds(gap - 1);
  if (op == kLessEqual) return Holds(gap);
  return op == kEqual ? Apply(kAnd, {Holds(gap), Holds(gap * -1)}) : nullptr;
}

}  // namespace

Expr ApplyNamed(const std::string& name, std::vector<Expr> operands, ScalarType widest_float) {
  if (name == ">" || name == ">=")
    return ApplyNamed(name == ">" ? "<" : "<=", {operands[1], operands[0]}, widest_float);
  if (name == "!=") return Apply(kNot, {ApplyNamed("==", std::move(operands), widest_float)});

  const Signature& signature = FindSignature(name, Count(operands));
  const Op op = signature.op;
  if (op == kSelect) operands[0] = AsCondition(operands[0]);
  Promote(signature, std::span(operands).subspan(op == kSelect ? 1 : 0), widest_float);

  const Expr& first = operands[0];
  if ((op == kFloor || op == kRound) && !IsFloat(first->type)) return first;
  if (op == kNegate && first->op == kConstant && IsFloat(first->type))
    return Constant(first->type, -first->constant);
  if (op == kPow && operands[1]->op == kConstant && operands[1]->constant == 2)
    return Apply(kMultiply, {first, first});
  if (Expr comparison = CompareIndices(op, operands)) return comparison;
  return Apply(op, std::move(operands));
}

Expr AsNumber(const Expr& value) {
  return value->type == ScalarType::kBool ? Convert(value, ScalarType::kI32) : value;
}

Expr AsCondition(const Expr& value) {
  if (value->type == ScalarType::kBool) return value;
  return ApplyNamed("!=", {value, Constant(value->type, 0)}, value->type);
}

std::optional<Index> AsIndex(const Expr& value) {
  if (value->op == kIndex) return value->indices[0];
  if (value->op == kConstant && value->type == ScalarType::kI32) return static_cast<int64_t>(value->constant);
  return std::nullopt;
}

Expr IndexValue(const Index& index) {
  if (index.IsConstant()) return Constant(ScalarType::kI32, static_cast<double>(index.constant()));
  return Make({.op = kIndex, .type = ScalarType::kI32, .indices = {index}});
}

}  // namespace hone
