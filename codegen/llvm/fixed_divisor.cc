#include "codegen/llvm/fixed_divisor.h"

#include <llvm/IR/MDBuilder.h>

#include <cmath>

namespace hone {
namespace {

int LeastExponent(const Number& like) {
  return llvm::APFloat::semanticsMinExponent(like.type()->getScalarType()->getFltSemantics());
}

// The remainder ends twice the precision below the dividend. From this size up, subnormals reach that far.
double LeastExactDividend(const Number& like) {
  const int precision = like.type()->getScalarType()->getFPMantissaWidth();
  return std::ldexp(1.0, LeastExponent(like) + precision + 2);
}

}  // namespace

FixedDivisor::FixedDivisor(const Number& divisor, unsigned lanes) {
  llvm::IRBuilder<>& b = divisor.builder();
  const auto spread = [&](const Number& x) {
    return x.type()->isVectorTy() ? x.value() : b.CreateVectorSplat(lanes, x.value());
  };
  const Number reciprocal = divisor.Like(1) / divisor;
  // The reciprocal must be a normal number, and positive, or the correction would lose the sign of a zero.
  const double least_normal = std::ldexp(1.0, LeastExponent(divisor));
  const Number usable = (divisor > least_normal) & (divisor < 1 / least_normal);
  const Number zero = divisor.Like(NAN).Unless(usable, 0);
  const Number least_dividend = zero + LeastExactDividend(divisor);
  divisor_ = spread(divisor);
  reciprocal_ = spread(reciprocal);
  least_quotient_ = spread(least_dividend.Fma(reciprocal, least_dividend));
  zero_ = spread(zero);
}

llvm::Value* FixedDivisor::Divide(const Number& dividend) const {
  llvm::IRBuilder<>& b = dividend.builder();
  const Number reciprocal = dividend.With(reciprocal_);
  const Number estimate = dividend * reciprocal;
  const Number excess = estimate.Fma(dividend.With(divisor_), -dividend);
  const Number quotient = (-excess).Fma(reciprocal, estimate);

  // An estimate that overflows gives NaN, so this finds it too.
  llvm::Value* out_of_range = b.CreateFCmpULT(quotient.Abs().value(), least_quotient_);
  llvm::Value* doubtful = b.CreateAnd(out_of_range, b.CreateFCmpUNE(dividend.value(), zero_));
  llvm::BasicBlock* corrected = b.GetInsertBlock();
  auto* divide = llvm::BasicBlock::Create(b.getContext(), "divide", corrected->getParent());
  auto* divided = llvm::BasicBlock::Create(b.getContext(), "divided", corrected->getParent());
  const unsigned lanes = llvm::cast<llvm::FixedVectorType>(doubtful->getType())->getNumElements();
  b.CreateCondBr(b.CreateIsNotNull(b.CreateBitCast(doubtful, b.getIntNTy(lanes))), divide, divided,
                 llvm::MDBuilder(b.getContext()).createUnlikelyBranchWeights());

  b.SetInsertPoint(divide);
  llvm::Value* exact = b.CreateFDiv(dividend.value(), divisor_);
  b.CreateBr(divided);

  b.SetInsertPoint(divided);
  llvm::PHINode* result = b.CreatePHI(dividend.type(), 2);
  result->addIncoming(quotient.value(), corrected);
  result->addIncoming(exact, divide);
  return result;
}

}  // namespace hone
