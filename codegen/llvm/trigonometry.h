#pragma once

#include "codegen/llvm/coefficients.h"
#include "codegen/llvm/number.h"

namespace hone {

// sin(x + quarter_turns * pi / 2), for x of any size. It may add blocks to the builder's function.
Number Sine(const Number& x, int quarter_turns, const FloatFormat& format);

}  // namespace hone
