// Arithmetic in f64 that carries a bound on how far a legal schedule's result may lie from it.
#pragma once

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "search_spaces/expr.h"

namespace hone {

// Every result within `error` of `value` is right. A value that is not finite must be matched exactly,
// and an infinite error admits anything. An undecided condition is 0.5 +- 0.5.
struct Bounded {
  double value = 0;
  double error = 0;

  double Low() const { return value - error; }
  double High() const { return value + error; }
  bool Unknown() const { return error == INFINITY; }
};

// The rounding of one operation in a compute type.
struct Rounding {
  explicit Rounding(ScalarType type);

  double unit;         // relative error; for f64 it covers the reference's own rounding too
  double underflow;    // absolute error
  double exact_below;  // whole numbers of smaller magnitude are represented exactly
  double highest;
};

// Adds `roundings` rounding errors to a float result, and decides whether it overflows. `whole` says
// that the exact result is a whole number.
inline Bounded Settle(Bounded result, const Rounding& rounding, double roundings, bool whole) {
  const double magnitude = std::abs(result.value);
  if (!whole || result.error != 0 || magnitude >= rounding.exact_below) {
    result.error += (magnitude + result.error) * rounding.unit * roundings + rounding.underflow;
  }
  if (magnitude + result.error <= rounding.highest) return result;
  if (magnitude - result.error > rounding.highest) return {std::copysign(INFINITY, result.value), 0};
  return {0, INFINITY};
}

// Of finite operands, before rounding.
inline Bounded Product(Bounded a, Bounded b) {
  return {a.value * b.value, std::abs(a.value) * b.error + std::abs(b.value) * a.error + a.error * b.error};
}

// The smallest range that holds both.
Bounded Hull(Bounded a, Bounded b);

// The conversion to `storage`, admitting either side of a rounding boundary.
Bounded ConvertBounded(Bounded a, ScalarType storage);

// Any operation with operands, but a conversion or a reduction. `type` is the type of the last operand.
Bounded ApplyBounded(Op op, ScalarType type, const Rounding& rounding, bool whole, Bounded a, Bounded b,
                     Bounded c);

}  // namespace hone
