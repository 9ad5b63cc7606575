// The typing rules of operators and functions.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "search_spaces/expr.h"

namespace hone {

// `name` applied to `operands`, with the conversions that promotion asks for. `widest_float` is what
// integers become where a float is needed. Throws Error for an unknown name or wrong operands.
Expr ApplyNamed(const std::string& name, std::vector<Expr> operands, ScalarType widest_float);

// A condition as the number 0 or 1; any other value as it is.
Expr AsNumber(const Expr& value);
// A number as "is not zero"; a condition as it is.
Expr AsCondition(const Expr& value);

// Between expressions of indices and the i32 values known to equal them.
Expr IndexValue(const Index& index);
std::optional<Index> AsIndex(const Expr& value);

}  // namespace hone
