// Infix arithmetic on LLVM values, so that the prelude reads as mathematics.
#pragma once

#include <span>

#include "codegen/llvm/prelude.h"

namespace hone {

// A float or an integer, scalar or vector. Nothing is fused or reordered unless asked.
class Number {
 public:
  Number(llvm::IRBuilder<>& builder, llvm::Value* value) : builder_(&builder), value_(value) {}

  llvm::IRBuilder<>& builder() const { return *builder_; }
  llvm::Value* value() const { return value_; }
  llvm::Type* type() const { return value_->getType(); }
  bool IsDouble() const { return type()->getScalarType()->isDoubleTy(); }

  Number With(llvm::Value* value) const { return {*builder_, value}; }
  // A constant of this number's type.
  Number Like(double constant) const { return With(llvm::ConstantFP::get(type(), constant)); }
  Number LikeBits(int64_t constant) const {
    return With(llvm::ConstantInt::get(type(), constant, constant < 0));
  }

  // The same bits as an integer, and back as a float like `model`.
  Number Bits() const {
    return With(builder_->CreateBitCast(
        value_, type()->getWithNewType(builder_->getIntNTy(type()->getScalarSizeInBits()))));
  }
  Number AsFloat(const Number& model) const { return With(builder_->CreateBitCast(value_, model.type())); }
  Number Cast(llvm::Type* scalar) const {
    return With(builder_->CreateFPCast(value_, type()->getWithNewType(scalar)));
  }

  Number Call(llvm::Intrinsic::ID id) const { return With(builder_->CreateUnaryIntrinsic(id, value_)); }
  Number Abs() const { return Call(llvm::Intrinsic::fabs); }
  Number WithSignOf(const Number& other) const {
    return With(builder_->CreateCopySign(value_, other.value_));
  }
  Number operator-() const { return With(builder_->CreateFNeg(value_)); }
  Number operator!() const { return With(builder_->CreateNot(value_)); }
  Number operator<<(int bits) const { return With(builder_->CreateShl(value_, bits)); }
  Number operator>>(int bits) const { return With(builder_->CreateAShr(value_, bits)); }

  // A Number, or a constant of the other operand's type.
  class Operand {
   public:
    // NOLINTBEGIN(google-explicit-constructor)
    Operand(const Number& number) : value_(number.value_) {}
    Operand(double constant) : constant_(constant) {}
    // NOLINTEND(google-explicit-constructor)

    llvm::Value* Beside(const Number& other) const {
      if (value_ != nullptr) return value_;
      return (other.IsFloat() ? other.Like(constant_) : other.LikeBits(static_cast<int64_t>(constant_)))
          .value_;
    }

   private:
    llvm::Value* value_ = nullptr;
    double constant_ = 0;
  };

  Number operator+(Operand y) const { return Binary(llvm::Instruction::FAdd, llvm::Instruction::Add, y); }
  Number operator-(Operand y) const { return Binary(llvm::Instruction::FSub, llvm::Instruction::Sub, y); }
  Number operator*(Operand y) const { return Binary(llvm::Instruction::FMul, llvm::Instruction::Mul, y); }
  Number operator/(Operand y) const { return Binary(llvm::Instruction::FDiv, llvm::Instruction::SDiv, y); }
  Number operator&(Operand y) const { return With(builder_->CreateAnd(value_, y.Beside(*this))); }
  Number operator|(Operand y) const { return With(builder_->CreateOr(value_, y.Beside(*this))); }
  Number operator^(Operand y) const { return With(builder_->CreateXor(value_, y.Beside(*this))); }
  // Comparisons are false for NaN.
  Number operator<(Operand y) const { return Compare(llvm::CmpInst::FCMP_OLT, llvm::CmpInst::ICMP_SLT, y); }
  Number operator>(Operand y) const { return Compare(llvm::CmpInst::FCMP_OGT, llvm::CmpInst::ICMP_SGT, y); }
  Number Equals(Operand y) const { return Compare(llvm::CmpInst::FCMP_OEQ, llvm::CmpInst::ICMP_EQ, y); }

  // this * y + z: fused where that is fast, and always fused.
  Number MulAdd(Operand y, Operand z) const {
    return With(EmitMultiplyAdd(*builder_, value_, y.Beside(*this), z.Beside(*this)));
  }
  Number Fma(Operand y, Operand z) const {
    return With(builder_->CreateFMA(value_, y.Beside(*this), z.Beside(*this)));
  }

  // `instead` where `condition` holds, else this.
  Number Unless(const Number& condition, Operand instead) const {
    return With(builder_->CreateSelect(condition.value_, instead.Beside(*this), value_));
  }
  // These keep a NaN.
  Number AtMost(double limit) const {
    return IsForGpu(*builder_) && !IsDouble() ? With(builder_->CreateMinimum(value_, Like(limit).value_))
                                              : Unless(Like(limit) < *this, limit);
  }
  Number AtLeast(double limit) const {
    return IsForGpu(*builder_) && !IsDouble() ? With(builder_->CreateMaximum(value_, Like(limit).value_))
                                              : Unless(Like(limit) > *this, limit);
  }

  // The polynomial with these coefficients, the constant first.
  Number Polynomial(std::span<const double> coefficients) const {
    Number sum = Like(coefficients.back());
    for (size_t i = coefficients.size() - 1; i-- > 0;) sum = sum.MulAdd(*this, coefficients[i]);
    return sum;
  }

 private:
  bool IsFloat() const { return type()->isFPOrFPVectorTy(); }
  Number Binary(llvm::Instruction::BinaryOps on_floats, llvm::Instruction::BinaryOps on_integers,
                Operand y) const {
    return With(builder_->CreateBinOp(IsFloat() ? on_floats : on_integers, value_, y.Beside(*this)));
  }
  Number Compare(llvm::CmpInst::Predicate on_floats, llvm::CmpInst::Predicate on_integers, Operand y) const {
    return With(builder_->CreateCmp(IsFloat() ? on_floats : on_integers, value_, y.Beside(*this)));
  }

  llvm::IRBuilder<>* builder_;
  llvm::Value* value_;
};

}  // namespace hone
