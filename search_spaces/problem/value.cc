#include "search_spaces/problem/value.h"

#include <algorithm>
#include <cmath>
#include <compare>

#include "search_spaces/input_limits.h"
#include "search_spaces/text.h"

namespace hone::python {
namespace {

using enum Operator;

bool IsInteger(const Value& value) { return value.As<int64_t>() != nullptr || value.As<bool>() != nullptr; }
bool IsNumber(const Value& value) { return IsInteger(value) || value.As<double>() != nullptr; }

Sequence::Kind KindOf(const Value& list) { return (*list.As<List>())->kind; }

[[noreturn]] void FailOverflow() { Fail("an integer exceeds 64 bits"); }

int64_t Product(int64_t a, int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) FailOverflow();
  return a;
}

int64_t Power(int64_t base, int64_t exponent) {
  if (exponent == 0) return 1;
  const int64_t root = Power(base, exponent / 2);
  return Product(Product(root, exponent % 2 == 1 ? base : 1), root);
}

Value OnFloats(Operator op, double a, double b) {
  if (op == kPower ? a == 0 && b < 0 : op >= kDivide && op <= kModulo && b == 0) throw DivisionByZero();
  switch (op) {
    case kAdd:
      return a + b;
    case kSubtract:
      return a - b;
    case kMultiply:
      return a * b;
    case kDivide:
      return a / b;
    case kFloorDivide:
    case kModulo: {
      const double remainder = std::fmod(a, b);
      const bool wraps = remainder != 0 && (remainder < 0) != (b < 0);
      if (op == kModulo) return wraps ? remainder + b : remainder;
      return std::nearbyint((a - remainder) / b) - (wraps ? 1 : 0);
    }
    case kPower:
      if (const double power = std::pow(a, b); std::isfinite(power)) return power;
      Fail("{} ** {} is not a finite real number", a, b);
    default:
      Fail("shifts and bitwise operators take integers");
  }
}

Value OnIntegers(Operator op, int64_t a, int64_t b) {
  if ((op == kShiftLeft || op == kShiftRight) && b < 0) Fail("a shift count is negative");
  switch (op) {
    case kAdd:
    case kSubtract:
      if (op == kAdd ? __builtin_add_overflow(a, b, &a) : __builtin_sub_overflow(a, b, &a)) FailOverflow();
      return a;
    case kMultiply:
      return Product(a, b);
    case kFloorDivide:
    case kModulo: {
      if (b == 0) throw DivisionByZero();
      if (b == -1) return op == kModulo ? 0 : Product(a, b);
      const bool wraps = a % b != 0 && (a < 0) != (b < 0);
      return op == kModulo ? a % b + (wraps ? b : 0) : a / b - (wraps ? 1 : 0);
    }
    case kPower:
      if (b < 0) break;
      return Power(a, b);
    case kShiftLeft:
      return a == 0 ? 0 : Product(a, Power(2, b));
    case kShiftRight:
      return a >> std::min<int64_t>(b, 63);
    case kAnd:
      return a & b;
    case kOr:
      return a | b;
    case kXor:
      return a ^ b;
    default:
      break;
  }
  return OnFloats(op, static_cast<double>(a), static_cast<double>(b));
}

// A long double holds every integer and every double exactly.
long double Exact(const Value& value) {
  return IsInteger(value) ? static_cast<long double>(ToInteger(value)) : ToFloat(value);
}

std::partial_ordering Order(const Value& a, const Value& b, bool for_equality) {
  if (IsInteger(a) && IsInteger(b)) return ToInteger(a) <=> ToInteger(b);
  if (IsNumber(a) && IsNumber(b)) return Exact(a) <=> Exact(b);
  if (a.index() != b.index() || (a.As<List>() != nullptr && KindOf(a) != KindOf(b))) {
    if (!for_equality) Fail("{} and {} cannot be ordered", Repr(a), Repr(b));
    return std::partial_ordering::unordered;
  }
  if (const auto* text = a.As<std::string>()) return *text <=> *b.As<std::string>();
  return std::lexicographical_compare_three_way(
      Elements(a).begin(), Elements(a).end(), Elements(b).begin(), Elements(b).end(),
      [&](const Value& x, const Value& y) { return Order(x, y, for_equality); });
}

bool Contains(const Value& whole, const Value& part) {
  if (whole.As<std::string>() != nullptr && part.As<std::string>() != nullptr)
    return whole.As<std::string>()->find(*part.As<std::string>()) != std::string::npos;
  return std::ranges::any_of(Elements(whole), [&](const Value& one) { return Order(one, part, true) == 0; });
}

bool Compare(Operator op, const Value& a, const Value& b) {
  if (op == kIn || op == kNotIn) return Contains(b, a) == (op == kIn);
  const std::partial_ordering order = Order(a, b, op <= kNotEqual);
  if (op <= kNotEqual) return (order == 0) == (op == kEqual);
  if (order == 0) return op == kLessEqual || op == kGreaterEqual;
  return op <= kLessEqual ? order < 0 : order > 0;
}

Value OnSequences(Operator op, const Value& a, const Value& b) {
  if (op == kMultiply && IsInteger(a)) return OnSequences(op, b, a);
  if (op == kAdd && a.As<std::string>() != nullptr && b.As<std::string>() != nullptr) {
    std::string text = *a.As<std::string>() + *b.As<std::string>();
    if (std::ssize(text) > kMaxListLength) Fail("a string has at most {} bytes", kMaxListLength);
    return text;
  }
  if (a.As<List>() == nullptr || (op == kAdd ? b.As<List>() == nullptr : op != kMultiply || !IsInteger(b)))
    Fail("the operator does not apply to {:.40} and {:.40}", Repr(a), Repr(b));
  std::vector<Value> joined;
  const auto append = [&](const Value& list) {
    joined.insert(joined.end(), Elements(list).begin(), Elements(list).end());
  };
  for (int64_t i = op == kAdd ? 1 : ToInteger(b); i > 0 && IsTrue(a) && std::ssize(joined) <= kMaxListLength;
       --i)
    append(a);
  if (op == kAdd) append(b);
  return MakeList(std::move(joined), KindOf(a));
}

int64_t Weight(const std::vector<Value>& elements) {
  int64_t weight = std::ssize(elements);
  for (size_t i = 0; i < elements.size() && weight <= kMaxListLength; ++i)
    weight += elements[i].As<List>() != nullptr ? Weight(Elements(elements[i])) : 0;
  return weight;
}

}  // namespace

Value MakeList(std::vector<Value> elements, Sequence::Kind kind) {
  if (Weight(elements) > kMaxListLength) Fail("a list has at most {} elements", kMaxListLength);
  return std::make_shared<const Sequence>(Sequence{std::move(elements), kind});
}

Value Apply(Operator op, const Value& left, const Value& right) {
  if (op >= kEqual) return Compare(op, left, right);
  if (IsInteger(left) && IsInteger(right)) {
    Value result = OnIntegers(op, ToInteger(left), ToInteger(right));
    const bool logical = op >= kAnd && left.As<bool>() != nullptr && right.As<bool>() != nullptr;
    return logical ? Value(IsTrue(result)) : std::move(result);
  }
  if (IsNumber(left) && IsNumber(right)) return OnFloats(op, ToFloat(left), ToFloat(right));
  return OnSequences(op, left, right);
}

bool IsTrue(const Value& value) {
  if (IsNumber(value)) return ToFloat(value) != 0;
  return value.As<List>() != nullptr ? !Elements(value).empty() : !value.As<std::string>()->empty();
}

int64_t ToInteger(const Value& value) {
  if (const auto* whole = value.As<int64_t>()) return *whole;
  if (value.As<bool>() == nullptr) Fail("{:.40} is not an integer", Repr(value));
  return *value.As<bool>() ? 1 : 0;
}

int64_t Truncate(const Value& value) {
  if (IsInteger(value)) return ToInteger(value);
  if (!(ToFloat(value) >= -0x1p63 && ToFloat(value) < 0x1p63)) FailOverflow();
  return static_cast<int64_t>(ToFloat(value));
}

double ToFloat(const Value& value) {
  if (const auto* number = value.As<double>()) return *number;
  if (!IsInteger(value)) Fail("{:.40} is not a number", Repr(value));
  return static_cast<double>(ToInteger(value));
}

const std::vector<Value>& Elements(const Value& value) {
  if (value.As<List>() == nullptr) Fail("{:.40} is not a list", Repr(value));
  return (*value.As<List>())->elements;
}

std::string Repr(const Value& value) {
  if (const auto* truth = value.As<bool>()) return *truth ? "True" : "False";
  if (const auto* whole = value.As<int64_t>()) return std::to_string(*whole);
  if (const auto* text = value.As<std::string>()) return "'" + *text + "'";
  if (const auto* number = value.As<double>()) {
    const std::string text = fmt::format("{}", *number);
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
  }
  std::vector<std::string> parts;
  for (const Value& element : Elements(value)) parts.push_back(Repr(element));
  return "[" + Join(parts) + "]";
}

}  // namespace hone::python
