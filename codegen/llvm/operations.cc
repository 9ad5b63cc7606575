#include "codegen/llvm/operations.h"

#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>

#include "codegen/llvm/prelude.h"
#include "search_spaces/error.h"

namespace hone {
namespace {

using llvm::Value;
using Builder = llvm::IRBuilder<>;
namespace intrinsic = llvm::Intrinsic;

Value* Integer(llvm::Type* type, int64_t value) {
  return llvm::ConstantInt::get(type, value, /*IsSigned=*/value < 0);
}

// Dividing by 0 gives 0, as in NumPy. Dividing by -1 negates, since the hardware may trap on it.
Value* FloorDivision(Builder& b, Op op, Value* x, Value* y) {
  llvm::Type* type = x->getType();
  Value* zero = Integer(type, 0);
  Value* special = b.CreateICmpULE(b.CreateAdd(y, Integer(type, 1)), Integer(type, 1));
  Value* divisor = b.CreateSelect(special, Integer(type, 1), y);
  Value* quotient = b.CreateSDiv(x, divisor);
  Value* remainder = b.CreateSub(x, b.CreateMul(quotient, divisor));
  Value* rounded_up =
      b.CreateAnd(b.CreateICmpNE(remainder, zero), b.CreateICmpSLT(b.CreateXor(remainder, divisor), zero));
  if (op == Op::kModulo) return b.CreateAdd(remainder, b.CreateSelect(rounded_up, divisor, zero));
  return b.CreateSelect(special, b.CreateMul(x, y), b.CreateSub(quotient, b.CreateZExt(rounded_up, type)));
}

Value* IntegerOperation(Builder& b, Op op, Value* x, Value* y) {
  switch (op) {
    case Op::kNegate:
      return b.CreateNeg(x);
    case Op::kAdd:
      return b.CreateAdd(x, y);
    case Op::kSubtract:
      return b.CreateSub(x, y);
    case Op::kMultiply:
      return b.CreateMul(x, y);
    case Op::kFloorDivide:
    case Op::kModulo:
      return FloorDivision(b, op, x, y);
    case Op::kAnd:
    case Op::kBitAnd:
      return b.CreateAnd(x, y);
    case Op::kOr:
      return b.CreateOr(x, y);
    case Op::kNot:
      return b.CreateNot(x);
    case Op::kShiftRight:
      return b.CreateAShr(x, b.CreateBinaryIntrinsic(intrinsic::umin, y, Integer(y->getType(), 31)));
    case Op::kLess:
      return b.CreateICmpSLT(x, y);
    case Op::kLessEqual:
      return b.CreateICmpSLE(x, y);
    case Op::kEqual:
      return b.CreateICmpEQ(x, y);
    case Op::kAbs:
      return b.CreateBinaryIntrinsic(intrinsic::abs, x, b.getFalse());
    case Op::kMin:
      return b.CreateBinaryIntrinsic(intrinsic::smin, x, y);
    case Op::kMax:
      return b.CreateBinaryIntrinsic(intrinsic::smax, x, y);
    default:
      HONE_UNREACHABLE();
  }
}

// NaN wins. The inner select is one instruction on x86, and already keeps a NaN in `y`.
Value* Extreme(Builder& b, Op op, Value* x, Value* y) {
  if (IsForGpu(b) && x->getType()->getScalarType()->isFloatTy())
    return b.CreateBinaryIntrinsic(op == Op::kMax ? intrinsic::maximum : intrinsic::minimum, x, y);
  if (llvm::isa<llvm::Constant>(y)) std::swap(x, y);
  Value* ordered = b.CreateSelect(op == Op::kMax ? b.CreateFCmpOGT(x, y) : b.CreateFCmpOLT(x, y), x, y);
  return b.CreateSelect(b.CreateFCmpUNO(x, x), x, ordered);
}

// No fast-math flag is set: with one, LLVM would round the copies of an expression in different ways.
Value* FloatOperation(Builder& b, Op op, std::span<Value* const> operands) {
  Value* x = operands[0];
  Value* y = operands.back();
  switch (op) {
    case Op::kNegate:
      return b.CreateFNeg(x);
    case Op::kAdd:
      return b.CreateFAdd(x, y);
    case Op::kSubtract:
      return b.CreateFSub(x, y);
    case Op::kMultiply:
      return b.CreateFMul(x, y);
    case Op::kMultiplyAdd:
      return EmitMultiplyAdd(b, x, operands[1], y);
    case Op::kDivide:
      return b.CreateFDiv(x, y);
    case Op::kLess:
      return b.CreateFCmpOLT(x, y);
    case Op::kLessEqual:
      return b.CreateFCmpOLE(x, y);
    case Op::kEqual:
      return b.CreateFCmpOEQ(x, y);
    case Op::kAbs:
      return b.CreateUnaryIntrinsic(intrinsic::fabs, x);
    case Op::kFloor:
      return b.CreateUnaryIntrinsic(intrinsic::floor, x);
    case Op::kRound:
      return b.CreateUnaryIntrinsic(intrinsic::rint, x);
    case Op::kMin:
    case Op::kMax:
      return Extreme(b, op, x, y);
    case Op::kSqrt:
      return b.CreateUnaryIntrinsic(intrinsic::sqrt, x);
    case Op::kRsqrt:
      return b.CreateFDiv(llvm::ConstantFP::get(x->getType(), 1), b.CreateUnaryIntrinsic(intrinsic::sqrt, x));
    default:
      return CallPrelude(b, Traits(op).name, {operands.data(), operands.size()});
  }
}

// Rounds to f32 so that an inexact result is odd. A second rounding, to fewer bits, is then as if direct.
Value* RoundToOdd(Builder& b, Value* wide) {
  Value* nearest = b.CreateFPTrunc(wide, wide->getType()->getWithNewType(b.getFloatTy()));
  Value* back = b.CreateFPExt(nearest, wide->getType());
  llvm::Type* bits = wide->getType()->getWithNewType(b.getInt32Ty());
  Value* outward = b.CreateFCmpOGT(b.CreateUnaryIntrinsic(intrinsic::fabs, back),
                                   b.CreateUnaryIntrinsic(intrinsic::fabs, wide));
  Value* truncated = b.CreateSub(b.CreateBitCast(nearest, bits), b.CreateZExt(outward, bits));
  return b.CreateBitCast(b.CreateOr(truncated, b.CreateZExt(b.CreateFCmpONE(back, wide), bits)),
                         nearest->getType());
}

// Two at a time. The instruction takes the upper one first.
Value* FloatToBrainOnGpu(Builder& b, Value* value, llvm::Type* result) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(result);
  if (vector == nullptr)
    return b.CreateBitCast(b.CreateIntrinsic(intrinsic::nvvm_f2bf16_rn, {value}), result);
  const unsigned pairs = vector->getNumElements() / 2;
  Value* words = llvm::PoisonValue::get(llvm::FixedVectorType::get(b.getInt32Ty(), pairs));
  for (uint64_t i = 0; i < pairs; ++i) {
    Value* pair = b.CreateIntrinsic(intrinsic::nvvm_ff2bf16x2_rn, {b.CreateExtractElement(value, 2 * i + 1),
                                                                   b.CreateExtractElement(value, 2 * i)});
    words = b.CreateInsertElement(words, b.CreateBitCast(pair, b.getInt32Ty()), i);
  }
  return b.CreateBitCast(words, result);
}

// In integer instructions, because a CPU's conversion flushes subnormals.
Value* FloatToBrain(Builder& b, Value* value, llvm::Type* result) {
  if (IsForGpu(b)) return FloatToBrainOnGpu(b, value, result);
  llvm::Type* type = value->getType()->getWithNewType(b.getInt32Ty());
  Value* bits = b.CreateBitCast(value, type);
  Value* rounded =
      b.CreateAdd(b.CreateAdd(bits, Integer(type, 0x7FFF)), b.CreateAnd(b.CreateLShr(bits, 16), 1));
  return b.CreateTrunc(
      b.CreateLShr(b.CreateSelect(b.CreateFCmpUNO(value, value), Integer(type, 0x7FC00000), rounded), 16),
      result);
}

Value* Widen(Builder& b, Value* value, ScalarType from, llvm::Type* result) {
  if (from == ScalarType::kU8) return b.CreateZExt(value, result);
  if (from == ScalarType::kI8) return b.CreateSExt(value, result);
  if (from == ScalarType::kF16)
    return b.CreateFPExt(b.CreateBitCast(value, result->getWithNewType(b.getHalfTy())), result);
  return b.CreateBitCast(b.CreateShl(b.CreateZExt(value, result->getWithNewType(b.getInt32Ty())), 16),
                         result);
}

// Written out, since LLVM expands its saturating conversion one lane at a time.
Value* FloatToInteger(Builder& b, Value* value) {
  llvm::Type* type = value->getType();
  llvm::Type* result = type->getWithNewType(b.getInt32Ty());
  Value* rounded = b.CreateUnaryIntrinsic(intrinsic::rint, value);
  Value* too_high = b.CreateFCmpOGE(rounded, llvm::ConstantFP::get(type, 0x1p31));
  Value* too_low = b.CreateFCmpOLT(rounded, llvm::ConstantFP::get(type, -0x1p31));
  Value* inside =
      b.CreateSelect(b.CreateFCmpUNO(value, value), Integer(result, 0), b.CreateFPToSI(rounded, result));
  return b.CreateSelect(too_high, Integer(result, INT32_MAX),
                        b.CreateSelect(too_low, Integer(result, INT32_MIN), inside));
}

}  // namespace

llvm::Type* LlvmType(llvm::LLVMContext& context, ir::Type type) {
  llvm::Type* scalar =
      llvm::Type::getIntNTy(context, type.scalar == ScalarType::kBool ? 1 : 8 * Bytes(type.scalar));
  if (type.scalar == ScalarType::kF32) scalar = llvm::Type::getFloatTy(context);
  if (type.scalar == ScalarType::kF64) scalar = llvm::Type::getDoubleTy(context);
  return type.lanes == 1 ? scalar : llvm::FixedVectorType::get(scalar, type.lanes);
}

Value* EmitConstant(llvm::LLVMContext& context, ir::Type type, double value) {
  llvm::Type* result = LlvmType(context, type);
  HONE_CHECK(value == 0 || type.scalar == ComputeType(type.scalar));
  return result->isFPOrFPVectorTy() ? llvm::ConstantFP::get(result, value)
                                    : Integer(result, static_cast<int64_t>(value));
}

Value* EmitOperation(Builder& b, Op op, ScalarType type, std::span<Value* const> operands) {
  if (op == Op::kSelect) return b.CreateSelect(operands[0], operands[1], operands[2]);
  return IsFloat(type) ? FloatOperation(b, op, operands)
                       : IntegerOperation(b, op, operands[0], operands.back());
}

Value* EmitConversion(Builder& b, Value* value, ir::Type from, ScalarType to) {
  using enum ScalarType;
  if (from.scalar == to) return value;
  llvm::Type* result = LlvmType(b.getContext(), {to, from.lanes});
  const auto through = [&](ScalarType middle) {
    return EmitConversion(b, EmitConversion(b, value, from, middle), {middle, from.lanes}, to);
  };
  if (from.scalar == kBool) return to == kI32 ? b.CreateZExt(value, result) : through(kI32);
  if (from.scalar != ComputeType(from.scalar)) return Widen(b, value, from.scalar, result);
  switch (to) {
    case kI32:
      return FloatToInteger(b, value);
    case kF32:
    case kF64:
      return from.scalar == kI32 ? b.CreateSIToFP(value, result) : b.CreateFPCast(value, result);
    case kU8:
    case kI8: {
      if (from.scalar != kI32) return through(kI32);
      const auto limit = [&](double bound) { return EmitConstant(b.getContext(), from, bound); };
      Value* raised = b.CreateBinaryIntrinsic(intrinsic::smax, value, limit(Traits(to).lowest));
      return b.CreateTrunc(b.CreateBinaryIntrinsic(intrinsic::smin, raised, limit(Traits(to).highest)),
                           result);
    }
    default:
      break;
  }
  if (from.scalar == kI32) return through(kF64);
  Value* single = from.scalar == kF64 ? RoundToOdd(b, value) : value;
  if (to == kBF16) return FloatToBrain(b, single, result);
  return b.CreateBitCast(b.CreateFPTrunc(single, result->getWithNewType(b.getHalfTy())), result);
}

}  // namespace hone
