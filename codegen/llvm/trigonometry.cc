#include "codegen/llvm/trigonometry.h"

#include <llvm/IR/Module.h>

#include <array>
#include <cmath>
#include <numbers>

namespace hone {
namespace {

// pi / 2 in pieces. The first three have 33 bits, so their products with a count below 2^20 are exact.
constexpr std::array<double, 4> kHalfPi = {0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69,
                                           0x1.b839a252049c1p-104};
constexpr double kLargestEasy = 0x1p20;

// The bits of 2 / pi, after 64 zeros.
constexpr auto kTwoOverPi = std::to_array<uint64_t>({0,
                                                     0xA2F9836E4E441529,
                                                     0xFC2757D1F534DDC0,
                                                     0xDB6295993C439041,
                                                     0xFE5163ABDEBBC561,
                                                     0xB7246E3A424DD2E0,
                                                     0x06492EEA09D1921C,
                                                     0xFE1DEB1CB129A73E,
                                                     0xE88235F52EBB4484,
                                                     0xE99C7026B45F7E41,
                                                     0x3991D639835339F4,
                                                     0x9C845F8BBDF9283B,
                                                     0x1FF897FFDE05980F,
                                                     0xEF2F118B5A0A6D1F,
                                                     0x6D367ECF27CB09B7,
                                                     0x4F463F669E5FEA2D,
                                                     0x7527BAC7EBE5F17B,
                                                     0x3D0739F78A5292EA,
                                                     0x6BFB5FB11F8D5D08,
                                                     0x56033046FC7B6BAB});

// x = quadrant * pi / 2 + remainder, modulo 2 pi. Both are f64; the quadrant is whole.
struct Reduced {
  Number remainder;
  Number quadrant;
};

// Payne and Hanek's reduction of a scalar of at least kLargestEasy. With x = m * 2^e, the bits of 2 / pi
// that weigh 2^(2-e) or more add only whole turns, so 192 bits from there on are enough.
Reduced ReduceLarge(const Number& x) {
  llvm::IRBuilder<>& b = x.builder();
  llvm::Module& module = *b.GetInsertBlock()->getModule();
  llvm::Constant* bits = llvm::ConstantDataArray::get(b.getContext(), llvm::ArrayRef(kTwoOverPi));
  llvm::GlobalVariable* table = module.getOrInsertGlobal("hone.two_over_pi", bits->getType(), [&] {
    return new llvm::GlobalVariable(module, bits->getType(), true, llvm::GlobalValue::PrivateLinkage, bits,
                                    "hone.two_over_pi");
  });
  const auto resize = [&](const Number& value, int width) {
    return value.With(b.CreateZExtOrTrunc(value.value(), b.getIntNTy(width)));
  };
  const auto high_part = [&](const Number& value, int shift) { return resize(value >> shift, 64); };

  const Number first_bit = (x.Bits() >> 52) - (1075 + 2 - 64);
  Number window = x.With(b.getIntN(256, 0));
  for (int i = 0; i < 4; ++i) {
    llvm::Value* word = b.CreateGEP(b.getInt64Ty(), table, ((first_bit >> 6) + i).value());
    window = (window << 64) | resize(x.With(b.CreateLoad(b.getInt64Ty(), word)), 256);
  }
  window = window.With(b.CreateShl(window.value(), resize(first_bit & 63, 256).value()));
  const Number significand = (x.Bits() & (0x1p52 - 1)) | 0x1p52;
  const Number turns = resize(window >> 64, 192) * resize(significand, 192);

  const Number fraction = turns << 2;  // signed, of a quarter turn
  const Number quadrant = (high_part(turns, 190) - high_part(fraction, 191)) & 3;
  const auto to_float = [&](const Number& value) { return x.With(b.CreateSIToFP(value.value(), x.type())); };
  Number sum = x.Like(0);
  for (const int shift : {48, 96})
    sum = (sum + to_float(high_part(fraction, shift) & (0x1p48 - 1))) * 0x1p-48;
  return {(sum + to_float(high_part(fraction, 144))) * (0x1p-49 * std::numbers::pi), to_float(quadrant)};
}

// hone.reduce(x) -> {remainder, quadrant}, kept out of line because it is long and rarely runs.
llvm::Function* LargeReducer(llvm::Module& module) {
  if (llvm::Function* known = module.getFunction("hone.reduce")) return known;
  llvm::IRBuilder<> b(module.getContext());
  auto* pair = llvm::StructType::get(b.getDoubleTy(), b.getDoubleTy());
  llvm::Function* function =
      llvm::Function::Create(llvm::FunctionType::get(pair, {b.getDoubleTy()}, false),
                             llvm::GlobalValue::InternalLinkage, "hone.reduce", module);
  function->addFnAttr(llvm::Attribute::NoInline);
  function->addFnAttr(llvm::Attribute::NoUnwind);
  b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "", function));
  const Reduced reduced = ReduceLarge({b, function->getArg(0)});
  llvm::Value* result = b.CreateInsertValue(llvm::PoisonValue::get(pair), reduced.remainder.value(), 0);
  b.CreateRet(b.CreateInsertValue(result, reduced.quadrant.value(), 1));
  return function;
}

// Replaces the lanes of `easy` in which `x` is large, in a loop that runs only if there are any.
Reduced MendLargeLanes(const Number& x, const Reduced& easy) {
  llvm::IRBuilder<>& b = x.builder();
  llvm::BasicBlock* start = b.GetInsertBlock();
  llvm::BasicBlock* loop = llvm::BasicBlock::Create(b.getContext(), "large", start->getParent());
  llvm::BasicBlock* done = llvm::BasicBlock::Create(b.getContext(), "reduced", start->getParent());
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(x.type());
  const Number large = (x > kLargestEasy) & (x < INFINITY);
  const Number safe = x.Like(kLargestEasy).Unless(large, x);
  b.CreateCondBr(vector != nullptr ? b.CreateOrReduce(large.value()) : large.value(), loop, done);

  b.SetInsertPoint(loop);
  llvm::PHINode* lane = b.CreatePHI(b.getInt32Ty(), 2);
  const std::array<llvm::PHINode*, 2> so_far = {b.CreatePHI(x.type(), 2), b.CreatePHI(x.type(), 2)};
  llvm::Value* pair =
      b.CreateCall(LargeReducer(*start->getModule()),
                   {vector != nullptr ? b.CreateExtractElement(safe.value(), lane) : safe.value()});
  const std::array<Number, 2> before = {easy.remainder, easy.quadrant};
  std::array<Number, 2> after = before;
  for (const unsigned i : {0U, 1U}) {
    llvm::Value* part = b.CreateExtractValue(pair, i);
    llvm::Value* filled = vector != nullptr ? b.CreateInsertElement(so_far[i], part, lane) : part;
    so_far[i]->addIncoming(before[i].value(), start);
    so_far[i]->addIncoming(filled, loop);
    after[i] = before[i].Unless(large, x.With(filled));
  }
  llvm::Value* next = b.CreateAdd(lane, b.getInt32(1));
  lane->addIncoming(b.getInt32(0), start);
  lane->addIncoming(next, loop);
  b.CreateCondBr(b.CreateICmpULT(next, b.getInt32(vector != nullptr ? vector->getNumElements() : 1)), loop,
                 done);

  b.SetInsertPoint(done);
  for (const unsigned i : {0U, 1U}) {
    llvm::PHINode* merged = b.CreatePHI(x.type(), 2);
    merged->addIncoming(before[i].value(), start);
    merged->addIncoming(after[i].value(), loop);
    after[i] = x.With(merged);
  }
  return {after[0], after[1]};
}

}  // namespace

Number Sine(const Number& x, int quarter_turns, const FloatFormat& format) {
  const Number wide = x.Abs().Cast(x.builder().getDoubleTy());
  const Number count = wide.MulAdd(2 / std::numbers::pi, 0x1.8p52) - 0x1.8p52;
  Number remainder = wide;
  for (const double piece : std::span(kHalfPi).first(x.IsDouble() ? 4 : 3))
    remainder = count.MulAdd(-piece, remainder);
  const Reduced reduced = MendLargeLanes(wide, {remainder, count});

  const Number r = reduced.remainder.Cast(x.type()->getScalarType());
  const Number quadrant = (reduced.quadrant.Cast(x.type()->getScalarType()) +
                           (std::ldexp(1.5, format.fraction_bits) + quarter_turns))
                              .Bits();
  const Number square = r * r;
  const Number sine = (r * square).MulAdd(square.Polynomial(format.sin), r);
  const Number cosine = square.MulAdd(square.MulAdd(square.Polynomial(format.cos), -0.5), 1);
  const int sign_bit = static_cast<int>(x.type()->getScalarSizeInBits()) - 1;
  Number sign = quadrant >> 1;
  if (quarter_turns == 0) sign = sign ^ (x.Bits() >> sign_bit);
  return (cosine.Unless((quadrant & 1).Equals(0), sine).Bits() ^ (sign << sign_bit)).AsFloat(x);
}

}  // namespace hone
