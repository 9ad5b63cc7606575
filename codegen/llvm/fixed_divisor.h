// Correctly rounded division of many vectors by one divisor, shared between the divider and the multipliers.
#pragma once

#include "codegen/llvm/number.h"

namespace hone {

// Markstein's method: a product with the reciprocal, corrected by its remainder. It needs a fused
// multiply-add.
class FixedDivisor {
 public:
  // Emits what depends on the divisor alone. `divisor` is a vector of `lanes`, or a scalar for all of them.
  FixedDivisor(const Number& divisor, unsigned lanes);

  // The same bits as a division gives. It leaves the builder in a new block.
  llvm::Value* Divide(const Number& dividend) const;

 private:
  llvm::Value* divisor_;
  llvm::Value* reciprocal_;
  // The correction is exact for quotients from this size up, and for dividends that equal `zero_`. Both are
  // NaN if it never is.
  llvm::Value* least_quotient_;
  llvm::Value* zero_;
};

}  // namespace hone
