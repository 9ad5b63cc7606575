#include "search_spaces/language/integer_ranges.h"

#include <algorithm>
#include <cmath>

namespace hone {
namespace {

using Range = std::optional<IntegerRange>;

IntegerRange Spanning(std::initializer_list<double> values) { return {std::min(values), std::max(values)}; }

Range OfType(ScalarType type) {
  if (type == ScalarType::kI32) return std::nullopt;
  return IntegerRange{Traits(type).lowest, Traits(type).highest};
}

// A divisor of 0 gives 0.
IntegerRange Quotient(IntegerRange a, IntegerRange b) {
  if (b.low <= 0) return {-a.Magnitude(), a.Magnitude()};
  return Spanning({std::floor(a.low / b.low), std::floor(a.low / b.high), std::floor(a.high / b.low),
                   std::floor(a.high / b.high)});
}

Range Masked(const Range& a, const Range& b) {
  Range result;
  for (const Range& mask : {a, b}) {
    if (mask && mask->low >= 0 && mask->FitsI32() && (!result || mask->high < result->high))
      result = {0, mask->high};
  }
  return result;
}

// A shift that is not a fixed one within the word works on 32 bits.
Range Shifted(IntegerRange a, IntegerRange b) {
  if (b.low == b.high && b.low >= 0 && b.low < 32) return Quotient(a, {std::exp2(b.low), std::exp2(b.low)});
  return a.FitsI32() ? Range(Spanning({a.low, a.high, 0})) : std::nullopt;
}

Range Combine(Op op, IntegerRange a, IntegerRange b) {
  switch (op) {
    case Op::kNegate:
      return IntegerRange{-a.high, -a.low};
    case Op::kAbs:
      return IntegerRange{std::max({a.low, -a.high, 0.0}), a.Magnitude()};
    case Op::kAdd:
      return IntegerRange{a.low + b.low, a.high + b.high};
    case Op::kSubtract:
      return IntegerRange{a.low - b.high, a.high - b.low};
    case Op::kMultiply:
      return Spanning({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
    case Op::kFloorDivide:
      return Quotient(a, b);
    case Op::kShiftRight:
      return Shifted(a, b);
    case Op::kMin:
      return IntegerRange{std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::kMax:
      return IntegerRange{std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::kSelect:
      return Spanning({a.low, a.high, b.low, b.high});
    default:
      return std::nullopt;
  }
}

}  // namespace

std::optional<IntegerRange> IntegerRanges::Of(const Expr& node, std::span<const Axis> axes) {
  if (node->type != ScalarType::kI32) return std::nullopt;
  if (const auto found = known_.find(node); found != known_.end()) return found->second;
  Range range = Derive(*node, axes);
  // No float can hold what lies past the range of f64 either.
  if (range && (!std::isfinite(range->Magnitude()) || (wrapped_.contains(node) && !range->FitsI32())))
    range.reset();
  return known_[node] = range;
}

std::optional<IntegerRange> IntegerRanges::OfLoad(const Node& load) const {
  const auto temporary = temporaries_.find(load.id);
  const Range range = temporary != temporaries_.end() ? temporary->second : OfType(tensors_[load.id].type);
  return range && !load.guards.empty() ? Spanning({range->low, range->high, 0}) : range;
}

std::optional<IntegerRange> IntegerRanges::Derive(const Node& node, std::span<const Axis> axes) {
  if (node.op == Op::kConstant) return IntegerRange{node.constant, node.constant};
  if (node.op == Op::kLoad) return OfLoad(node);
  if (node.op == Op::kIndex) {
    const Interval bounds = node.indices[0].Bounds(Ranges(axes));
    return Spanning({static_cast<double>(bounds.low), static_cast<double>(bounds.high)});
  }
  if (node.op == Op::kConvert)
    return node.operands[0]->type == ScalarType::kBool ? IntegerRange{0, 1} : OfType(node.storage);

  const Range a = Of(node.operands[node.op == Op::kSelect ? 1 : 0], axes);
  const Range b = Of(node.operands.back(), axes);
  if (node.op == Op::kBitAnd) return Masked(a, b);
  if (node.op == Op::kModulo && b) return Spanning({std::min(b->low + 1, 0.0), std::max(b->high - 1, 0.0)});
  if (!a || !b) return std::nullopt;
  if (node.op != Op::kReduce) return Combine(node.op, *a, *b);
  if (node.combiner != Op::kAdd) return a;
  double terms = 1;
  for (const int axis : node.axes) terms *= static_cast<double>(axes[axis].extent);
  return IntegerRange{a->low * terms, a->high * terms};
}

}  // namespace hone
