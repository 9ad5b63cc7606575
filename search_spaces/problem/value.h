// The values of a problem file's expressions, and Python's operations on them.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "search_spaces/error.h"

namespace hone::python {

struct Value;
using List = std::shared_ptr<const std::vector<Value>>;

struct Value : std::variant<int64_t, double, bool, std::string, List> {
  using variant::variant;

  template <typename Kind>
  const Kind* As() const {
    return std::get_if<Kind>(this);
  }
};

// Throws Error past kMaxListLength.
Value MakeList(std::vector<Value> elements);

class DivisionByZero : public Error {
 public:
  DivisionByZero() : Error("division by zero") {}
};

// clang-format off
enum class Operator : uint8_t {
  kAdd, kSubtract, kMultiply, kDivide, kFloorDivide, kModulo, kPower, kShiftLeft, kShiftRight, kAnd, kOr, kXor,
  kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual, kIn, kNotIn,
};
// clang-format on

// These throw Error where Python raises, and for an integer past 64 bits or a complex number.
Value Apply(Operator op, const Value& left, const Value& right);
bool IsTrue(const Value& value);
int64_t ToInteger(const Value& value);  // of an int or a bool
int64_t Truncate(const Value& value);   // of any number
double ToFloat(const Value& value);
const std::vector<Value>& Elements(const Value& value);

// As Python writes it.
std::string Repr(const Value& value);

}  // namespace hone::python
