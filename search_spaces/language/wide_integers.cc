#include "search_spaces/language/wide_integers.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

constexpr int kWordBits = 32;
// Below this, f64 holds a dividend, and a quotient times its divisor, and the floor of a rounded quotient is
// the true one.
constexpr double kExactBelow = 0x1p52;

Expr Number(double value) { return Constant(ScalarType::kF64, value); }

// In the language's `//` and `%`, a divisor of 0 gives 0.
Expr UnlessByZero(const Expr& result, const Expr& divisor) {
  if (divisor->op == Op::kConstant) return divisor->constant == 0 ? divisor : result;
  return Apply(Op::kSelect, {Apply(Op::kEqual, {divisor, Number(0)}), divisor, result});
}

Expr FloorQuotient(const Expr& a, const Expr& b) {
  return UnlessByZero(Apply(Op::kFloor, {Apply(Op::kDivide, {a, b})}), b);
}

Expr Remainder(const Expr& a, const Expr& b) {
  return UnlessByZero(Apply(Op::kSubtract, {a, Apply(Op::kMultiply, {FloorQuotient(a, b), b})}), b);
}

// The i32 with the low 32 bits of a whole f64.
Expr LowWord(const Expr& wide) {
  const Expr half = Number(0x1p31);
  const Expr raised = Remainder(Apply(Op::kAdd, {wide, half}), Number(0x1p32));
  return Convert(Apply(Op::kSubtract, {raised, half}), ScalarType::kI32);
}

Expr WithOperands(const Expr& node, std::vector<Expr> operands, ScalarType type) {
  if (operands == node->operands) return node;
  Node copy = *node;
  copy.operands = std::move(operands);
  copy.type = type;
  return Make(std::move(copy));
}

}  // namespace

class WideIntegers::Statement {
 public:
  Statement(WideIntegers& owner, std::span<const Axis> axes) : owner_(owner), axes_(axes) {}

  bool Outgrows(const Expr& node) {
    const std::optional<IntegerRange> range = RangeOf(node);
    return range && !range->FitsI32();
  }

  // The node in its own type. Of an integer, the low `bits` bits are right.
  Expr Narrow(const Expr& node, int bits = kWordBits) {
    const std::optional<int> operand_bits = OperandBits(*node, bits);
    const bool has_large_operand =
        std::ranges::any_of(node->operands, [&](const Expr& operand) { return Outgrows(operand); });
    if (has_large_operand && !operand_bits) return FromWideOperands(node);
    std::vector<Expr> operands;
    for (const Expr& operand : node->operands) {
      const bool first = operands.empty() && operand->type == ScalarType::kI32;
      operands.push_back(Narrow(operand, first ? operand_bits.value_or(kWordBits) : kWordBits));
    }
    return WithOperands(node, std::move(operands), node->type);
  }

  // An integer's whole value, as an f64.
  Expr Wide(const Expr& node) {
    return Outgrows(node) ? ComputeWide(node) : Convert(Narrow(node), ScalarType::kF64);
  }

 private:
  std::optional<IntegerRange> RangeOf(const Expr& node) { return owner_.ranges_.Of(node, axes_); }

  std::optional<uint32_t> FixedValue(const Expr& node) {
    const std::optional<IntegerRange> range = RangeOf(node);
    if (!range || range->low != range->high || range->low < 0 || range->low > UINT32_MAX) return std::nullopt;
    return static_cast<uint32_t>(range->low);
  }

  // How many low bits of its first operand decide the low `bits` of the node; nothing if a word is too few.
  std::optional<int> OperandBits(const Node& node, int bits) {
    if (node.operands.empty()) return std::nullopt;
    const std::optional<uint32_t> fixed = FixedValue(node.operands.back());
    switch (node.op) {
      case Op::kNegate:
      case Op::kAdd:
      case Op::kSubtract:
      case Op::kMultiply:
      case Op::kSelect:
        return bits;
      case Op::kReduce:
        return node.combiner == Op::kAdd ? std::optional(bits) : std::nullopt;
      case Op::kBitAnd:
        return fixed ? std::min<int>(bits, std::bit_width(*fixed)) : bits;
      case Op::kModulo:
        if (!fixed || !std::has_single_bit(*fixed) || *fixed > INT32_MAX) return std::nullopt;
        return std::countr_zero(*fixed);
      case Op::kShiftRight:
        if (!fixed || *fixed >= kWordBits) return kWordBits;
        return WithinWord(bits + static_cast<int>(*fixed));
      case Op::kFloorDivide:
        if (!fixed || !std::has_single_bit(*fixed) || *fixed > INT32_MAX) return std::nullopt;
        return WithinWord(bits + std::countr_zero(*fixed));
      default:
        return std::nullopt;
    }
  }

  static std::optional<int> WithinWord(int bits) {
    return bits <= kWordBits ? std::optional(bits) : std::nullopt;
  }

  Expr FromWideOperands(const Expr& node) {
    if (node->op == Op::kConvert) return Convert(Wide(node->operands[0]), node->storage);
    if (node->type == ScalarType::kBool)
      return Apply(node->op, {Wide(node->operands[0]), Wide(node->operands[1])});
    RequireExactOperands(*node);
    const std::optional<IntegerRange> range = RangeOf(node);
    const Expr wide = ComputeWide(node);
    return range && range->FitsI32() ? Convert(wide, ScalarType::kI32) : LowWord(wide);
  }

  void RequireExactOperands(const Node& node) {
    for (const Expr& operand : node.operands) {
      const double magnitude = RangeOf(operand).value_or(IntegerRange()).Magnitude();
      if (magnitude < kExactBelow) continue;
      Fail(
          "with these sizes an integer here can reach {:.3g}, which is too large to be exact (2^52); write "
          "i32(...) round it if it is meant to wrap, or convert its parts with f64(...)",
          magnitude);
    }
  }

  Expr ComputeWide(const Expr& node) {
    if (const std::optional<IntegerRange> range = RangeOf(node); range && range->low == range->high)
      return Number(range->low);
    if (node->op == Op::kLoad) {
      Node load = *node;
      load.id = owner_.WideTwin(node->id);
      load.type = ScalarType::kF64;
      return Make(std::move(load));
    }
    std::vector<Expr> operands;
    for (const Expr& operand : node->operands)
      operands.push_back(operand->type == ScalarType::kBool ? Narrow(operand) : Wide(operand));
    if (node->op != Op::kFloorDivide && node->op != Op::kModulo && node->op != Op::kShiftRight)
      return WithOperands(node, std::move(operands), ScalarType::kF64);

    RequireExactOperands(*node);
    if (node->op == Op::kModulo) return Remainder(operands[0], operands[1]);
    if (node->op == Op::kFloorDivide) return FloorQuotient(operands[0], operands[1]);
    const std::optional<uint32_t> shift = FixedValue(node->operands[1]);
    HONE_CHECK(shift);
    return FloorQuotient(operands[0], Number(std::exp2(*shift)));
  }

  WideIntegers& owner_;
  std::span<const Axis> axes_;
};

Expr WideIntegers::ForOutput(const Definition& written, ScalarType type) {
  Statement statement(*this, written.axes);
  if (!statement.Outgrows(written.value)) return statement.Narrow(written.value);
  if (type != ScalarType::kI32) return statement.Wide(written.value);
  const IntegerRange range = ranges_.Of(written.value, written.axes).value_or(IntegerRange());
  if (range.low == range.high)
    Fail("with these sizes the value is {:.0f}, which does not fit in i32; store it as f64", range.low);
  return statement.Narrow(written.value);
}

Expr WideIntegers::ForTemporary(const Definition& written) {
  return Statement(*this, written.axes).Narrow(written.value);
}

void WideIntegers::Remember(int temporary, const Definition& written) {
  if (written.value->type != ScalarType::kI32) return;
  ranges_.SetTemporary(temporary, ranges_.Of(written.value, written.axes));
  written_[temporary] = written;
}

int WideIntegers::WideTwin(int temporary) {
  if (const auto known = twins_.find(temporary); known != twins_.end()) return known->second;
  Definition definition = written_.at(temporary);
  definition.value = Statement(*this, definition.axes).Wide(definition.value);
  definition.tensor = Count(program_.tensors);
  Tensor twin = program_.tensors[temporary];
  twin.name += ".wide";
  twin.type = ScalarType::kF64;
  program_.tensors.push_back(std::move(twin));
  program_.definitions.push_back(definition);
  return twins_[temporary] = definition.tensor;
}

}  // namespace hone
