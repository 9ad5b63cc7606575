#include "search_spaces/reference/bounded.h"

#include <functional>

#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

constexpr Bounded kAnything = {0, INFINITY};
constexpr Bounded kUndecided = {0.5, 0.5};
constexpr double kElementaryRoundings = 8;  // 4 ulp

Bounded Between(double low, double high) {
  if (low == high || (std::isnan(low) && std::isnan(high))) return {low, 0};
  if (!std::isfinite(low) || !std::isfinite(high)) return kAnything;
  const double middle = low / 2 + high / 2;
  return {middle, std::max(std::abs(high - middle), std::abs(middle - low))};
}

// The image of `a` under a function that never falls, or never rises.
template <typename Function>
Bounded Monotonic(Bounded a, const Function& function) {
  return a.error == 0 ? Bounded{function(a.value), 0} : Between(function(a.Low()), function(a.High()));
}

Bounded Decide(bool surely, bool surely_not) {
  if (surely) return {1, 0};
  return surely_not ? Bounded{0, 0} : kUndecided;
}

Bounded Compare(Op op, Bounded a, Bounded b) {
  if (a.Unknown() || b.Unknown()) return kUndecided;
  if (std::isnan(a.value) || std::isnan(b.value)) return {0, 0};
  if (op == Op::kLess) return Decide(a.High() < b.Low(), a.Low() >= b.High());
  if (op == Op::kLessEqual) return Decide(a.High() <= b.Low(), a.Low() > b.High());
  return Decide(a.error == 0 && b.error == 0 && a.value == b.value, a.High() < b.Low() || a.Low() > b.High());
}

Bounded Extreme(Op op, Bounded a, Bounded b) {
  if (std::isnan(a.value) || std::isnan(b.value)) return {NAN, 0};
  const auto pick = [&](double x, double y) { return op == Op::kMax ? std::max(x, y) : std::min(x, y); };
  return Between(pick(a.Low(), b.Low()), pick(a.High(), b.High()));
}

int32_t ExactInteger(Op op, int64_t a, int64_t b) {
  const int64_t quotient = b == 0 ? 0 : FloorDiv(b < 0 ? -a : a, std::abs(b));
  const auto wrap = [](int64_t value) { return static_cast<int32_t>(value); };
  switch (op) {
    case Op::kNegate:
      return wrap(-a);
    case Op::kAbs:
      return wrap(std::abs(a));
    case Op::kAdd:
      return wrap(a + b);
    case Op::kSubtract:
      return wrap(a - b);
    case Op::kMultiply:
      return wrap(a * b);
    case Op::kFloorDivide:
      return wrap(quotient);
    case Op::kModulo:
      return wrap(b == 0 ? 0 : a - quotient * b);
    case Op::kBitAnd:
      return wrap(a & b);
    case Op::kShiftRight:
      return wrap(a >> (b < 0 || b > 31 ? 31 : b));
    default:
      HONE_UNREACHABLE();
  }
}

// Negation, absolute value, sums and products, before rounding.
Bounded Ring(Op op, Bounded a, Bounded b) {
  switch (op) {
    case Op::kNegate:
      return {-a.value, a.error};
    case Op::kAbs:
      return {std::abs(a.value), a.error};
    case Op::kAdd:
      return {a.value + b.value, a.error + b.error};
    case Op::kSubtract:
      return {a.value - b.value, a.error + b.error};
    case Op::kMultiply:
      return Product(a, b);
    default:
      return kAnything;
  }
}

Bounded Integer(Op op, Bounded a, Bounded b) {
  if (a.error == 0 && b.error == 0) {
    return {
        static_cast<double>(ExactInteger(op, static_cast<int64_t>(a.value), static_cast<int64_t>(b.value))),
        0};
  }
  const Bounded result = Ring(op, a, b);
  return std::abs(result.value) + result.error <= INT32_MAX ? result : kAnything;
}

// The extremes of a function that is monotonic in each operand lie at the corners.
template <typename Function>
Bounded Corners(Bounded a, Bounded b, const Function& function) {
  const auto along_a = [&](double y) { return Monotonic(a, [&](double x) { return function(x, y); }); };
  return b.error == 0 ? along_a(b.value) : Hull(along_a(b.Low()), along_a(b.High()));
}

bool MayBeZero(Bounded a) { return a.error > 0 && std::abs(a.value) <= a.error; }

Bounded Unrounded(Op op, Bounded a, Bounded b) {
  switch (op) {
    case Op::kMultiply:
      if (std::isfinite(a.value) && std::isfinite(b.value)) return Product(a, b);
      return Corners(a, b, std::multiplies());
    case Op::kDivide:
      if (MayBeZero(b)) return kAnything;
      if (!std::isfinite(a.value + b.value) || b.value == 0) return Corners(a, b, std::divides());
      return {a.value / b.value,
              (a.error + std::abs(a.value / b.value) * b.error) / (std::abs(b.value) - b.error)};
    case Op::kSqrt:
      return Monotonic(a, [](double x) { return std::sqrt(x); });
    case Op::kRsqrt:
      return Monotonic(a, [](double x) { return 1 / std::sqrt(x); });
    case Op::kExp:
      // Below 1, exp(e) - 1 <= e + e^2.
      if (a.error < 1 && std::abs(a.value) < 700)
        return Product({std::exp(a.value), 0}, {1, a.error * (1 + a.error)});
      return Monotonic(a, [](double x) { return std::exp(x); });
    case Op::kLog:
      return Monotonic(a, [](double x) { return std::log(x); });
    case Op::kTanh:
      return Monotonic(a, [](double x) { return std::tanh(x); });
    case Op::kErf:
      return Monotonic(a, [](double x) { return std::erf(x); });
    case Op::kSin:
      return {std::sin(a.value), std::min(a.error, 2.0)};
    case Op::kCos:
      return {std::cos(a.value), std::min(a.error, 2.0)};
    case Op::kPow:
      if (MayBeZero(a) || (a.value < 0 && b.error > 0)) return kAnything;
      return Corners(a, b, [](double x, double y) { return std::pow(x, y); });
    default:
      return Ring(op, a, b);
  }
}

double Roundings(Op op) { return op >= Op::kRsqrt ? kElementaryRoundings : 1; }

Bounded Float(Op op, const Rounding& rounding, bool whole, Bounded a, Bounded b) {
  if (op == Op::kFloor) return Monotonic(a, [](double x) { return std::floor(x); });
  if (op == Op::kRound) return Monotonic(a, [](double x) { return std::nearbyint(x); });
  const Bounded result = Unrounded(op, a, b);
  if (result.Unknown()) return kAnything;
  if (!std::isfinite(result.value)) return {result.value, 0};
  if (op == Op::kNegate || op == Op::kAbs) return result;
  // Zero times anything, the sum of opposites and exp(-inf) are exactly zero in any precision.
  const bool exact_zero = result.value == 0 && result.error == 0 && (op != Op::kExp || a.value == -INFINITY);
  return exact_zero ? result : Settle(result, rounding, Roundings(op), whole);
}

}  // namespace

Rounding::Rounding(ScalarType type)
    : unit(type == ScalarType::kF64 ? 0x1p-51 : 0x1p-24),
      underflow(type == ScalarType::kF64 ? DBL_MIN : FLT_MIN),
      exact_below(type == ScalarType::kF64 ? 0x1p53 : 0x1p24),
      highest(Traits(type).highest) {}

Bounded Hull(Bounded a, Bounded b) {
  if (a.Unknown() || b.Unknown() || std::isnan(a.value) != std::isnan(b.value)) return kAnything;
  return Between(std::min(a.Low(), b.Low()), std::max(a.High(), b.High()));
}

Bounded ConvertBounded(Bounded a, ScalarType storage) {
  if (a.Unknown() && IsFloat(storage)) return kAnything;
  return Monotonic(a, [&](double x) { return RoundTo(storage, x); });
}

Bounded ApplyBounded(Op op, ScalarType type, const Rounding& rounding, bool whole, Bounded a, Bounded b,
                     Bounded c) {
  switch (op) {
    case Op::kSelect:
      if (a.error > 0) return Hull(b, c);
      return a.value != 0 ? b : c;
    case Op::kNot:
      return {1 - a.value, a.error};
    case Op::kAnd:
      return Extreme(Op::kMin, a, b);
    case Op::kOr:
      return Extreme(Op::kMax, a, b);
    case Op::kLess:
    case Op::kLessEqual:
    case Op::kEqual:
      return Compare(op, a, b);
    default:
      break;
  }
  if (a.Unknown() || b.Unknown()) return kAnything;
  if (op == Op::kMin || op == Op::kMax) return Extreme(op, a, b);
  return IsFloat(type) ? Float(op, rounding, whole, a, b) : Integer(op, a, b);
}

}  // namespace hone
