// The values of a problem file's expressions, and Python's operations on them.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "search_spaces/error.h"

namespace hone::python {

struct Sequence;
using List = std::shared_ptr<const Sequence>;

struct Value : std::variant<int64_t, double, bool, std::string, List> {
  using variant::variant;

  template <typename Kind>
  const Kind* As() const {
    return std::get_if<Kind>(this);
  }
};

struct Sequence {
  // Two kinds are never equal, whatever their elements.
  enum class Kind : uint8_t { kList, kTuple, kRange };

  std::vector<Value> elements;
  Kind kind = Kind::kList;
};

// Throws Error past kMaxListLength.
Value MakeList(std::vector<Value> elements, Sequence::Kind kind = Sequence::Kind::kList);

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

// As Python writes it, but every sequence as a list.
std::string Repr(const Value& value);

}  // namespace hone::python
