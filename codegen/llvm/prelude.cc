#include "codegen/llvm/prelude.h"

#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>

#include <array>
#include <cmath>
#include <numbers>

#include "codegen/llvm/trigonometry.h"

namespace hone {
namespace {

constexpr llvm::StringLiteral kUnfusedFlag = "hone.unfused";

// (2 atanh(s) / s - 2 - 2 s^2 / 3) / s^4 in s^2, good to 2^-66 in the logarithm.
constexpr auto kPreciseLog =
    std::to_array({0.40000000000002262, 0.28571428570096291, 0.222222225204396, 0.18181784326459013,
                   0.15386759040069731, 0.13256781049748642, 0.13196645519088104});
constexpr double kTwoThirdsLow = 0x1.5555555555555p-55;

const FloatFormat& FormatOf(const Number& x) { return x.IsDouble() ? DoubleFormat() : SingleFormat(); }

// Adding this leaves the nearest whole number in the low bits.
double Rounder(const Number& x) { return std::ldexp(1.5, FormatOf(x).fraction_bits); }

// An unevaluated sum, for twice the precision.
struct Pair {
  Number high;
  Number low;
};

// Exact if |a| >= |b| or a is 0.
Pair QuickSum(const Number& a, const Number& b) {
  const Number sum = a + b;
  return {sum, b - (sum - a)};
}

Pair Product(const Number& a, const Number& b) {
  const Number product = a * b;
  return {product, a.Fma(b, -product)};
}

// A GPU has 2^x for f32, within 2 ulp.
bool HasExp2(const Number& x) { return IsForGpu(x.builder()) && !x.IsDouble(); }

Number Exp2(const Number& x, bool flushes) {
  llvm::IRBuilder<>& b = x.builder();
  const auto id = flushes ? llvm::Intrinsic::nvvm_ex2_approx_ftz : llvm::Intrinsic::nvvm_ex2_approx;
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(x.type());
  if (vector == nullptr) return x.With(b.CreateUnaryIntrinsic(id, x.value()));
  llvm::Value* result = x.value();
  for (unsigned i = 0; i < vector->getNumElements(); ++i)
    result =
        b.CreateInsertElement(result, b.CreateUnaryIntrinsic(id, b.CreateExtractElement(x.value(), i)), i);
  return x.With(result);
}

class Functions {
 public:
  explicit Functions(bool scales) : scales_(scales) {}

  Number Exp(const Number& x) const {
    const double limit = FormatOf(x).exp_limit;
    return BoundedExp(HasExp2(x) ? x.AtLeast(-limit) : x.AtMost(limit).AtLeast(-limit));
  }

  Number Decay(const Number& x) const {
    return HasExp2(x) ? Exp2(x * std::numbers::log2e, /*flushes=*/true)
                      : BoundedExp(x.AtLeast(-FormatOf(x).exp_limit));
  }

  static Number Log(const Number& x) {
    const FloatFormat& format = FormatOf(x);
    const auto [exponent, f] = Decompose(x);
    const Number s = f / (f + 2);
    const Number square = s * s;
    const Number near_one = s.MulAdd(square.MulAdd(square.Polynomial(format.log), -f), f);
    return LogAtEdges(x, exponent.MulAdd(format.ln2_high, exponent.MulAdd(format.ln2_low, near_one)));
  }

  Number Tanh(const Number& x) const {
    const Number a = x.Abs();
    const Number square = a * a;
    const Number large = a.Like(1) - a.Like(2) / (BoundedExp((a + a).AtMost(80), /*moderate=*/true) + 1);
    return large.Unless(a < 0.625, (a * square).MulAdd(square.Polynomial(FormatOf(x).tanh), a)).WithSignOf(x);
  }

  Number Erf(const Number& x) const {
    const FloatFormat& format = FormatOf(x);
    const Number a = x.Abs().AtMost(format.erf_limit);
    const Number log_of_rest = (a - 1).Polynomial(format.erf_large);
    const Number large =
        a.Like(1) - (HasExp2(x) ? Decay(log_of_rest) : BoundedExp(log_of_rest, /*moderate=*/true));
    return large.Unless(a < 1, a.MulAdd((a * a).Polynomial(format.erf_small), a)).WithSignOf(x);
  }

  // The special cases are those of C's pow.
  Number Pow(const Number& x, const Number& y) const {
    const Number a = x.Abs();
    const Number magnitude = x.IsDouble() ? PrecisePower(a, y) : WidePower(a, y);
    const auto whole = [](const Number& value) { return value.Call(llvm::Intrinsic::floor).Equals(value); };
    const Number odd = whole(y) & !whole(y * 0.5);
    return magnitude.Unless(odd, magnitude.WithSignOf(x))
        .Unless((x < 0) & (a < INFINITY) & !whole(y), NAN)
        .Unless(y.Equals(0) | x.Equals(1) | (a.Equals(1) & y.Abs().Equals(INFINITY)), 1);
  }

 private:
  // For |x| within exp_limit, or NaN. On a GPU x may be greater. With `moderate`, the result is a normal
  // number.
  Number BoundedExp(const Number& x, bool moderate = false) const {
    const FloatFormat& format = FormatOf(x);
    if (HasExp2(x)) {
      // The power stays finite, and what its exponent leaves of x corrects it, or makes it overflow.
      constexpr auto kLn2 = static_cast<float>(std::numbers::ln2);
      const Number t = (x * std::numbers::log2e).AtMost(0x1.fffffep6);
      const Number power = Exp2(t, /*flushes=*/false);
      return power.Fma(t.Fma(kLn2 - std::numbers::ln2, t.Fma(-kLn2, x)), power);
    }
    const Number shifted = x.MulAdd(std::numbers::log2e, Rounder(x));
    const Number n = shifted - Rounder(x);
    const Number r = n.MulAdd(-format.ln2_low, n.MulAdd(-format.ln2_high, x));
    const Number near_one = r.Polynomial(format.exp).MulAdd(r, 1).MulAdd(r, 1);

    llvm::IRBuilder<>& b = x.builder();
    if (scales_ && x.type()->getPrimitiveSizeInBits() == 512) {
      constexpr int kCurrentRounding = 4;
      const auto id = x.IsDouble() ? llvm::Intrinsic::x86_avx512_mask_scalef_pd_512
                                   : llvm::Intrinsic::x86_avx512_mask_scalef_ps_512;
      llvm::Value* every_lane = llvm::Constant::getAllOnesValue(b.getIntNTy(x.IsDouble() ? 8 : 16));
      return x.With(b.CreateIntrinsic(
          id, {}, {near_one.value(), n.value(), near_one.value(), every_lane, b.getInt32(kCurrentRounding)}));
    }
    if (moderate) return near_one * ((shifted.Bits() + format.bias) << format.fraction_bits).AsFloat(x);
    // In two factors, each of them normal, so that overflow and subnormal results come out right.
    const Number biased = shifted.Bits() - (x.Like(Rounder(x)).Bits() - 2 * format.bias);
    const Number half = biased.With(b.CreateLShr(biased.value(), 1));
    return near_one * (half << format.fraction_bits).AsFloat(x) *
           ((biased - half) << format.fraction_bits).AsFloat(x);
  }

  // x = 2^high * (1 + low), with 1 + low between sqrt(1/2) and sqrt(2). For finite positive x.
  static Pair Decompose(const Number& x) {
    const FloatFormat& format = FormatOf(x);
    const Number subnormal = x < std::ldexp(1, 1 - format.bias);
    const Number bits = x.Unless(subnormal, x * std::ldexp(1, format.fraction_bits)).Bits();
    const Number exponent = (bits - x.Like(std::numbers::sqrt2 / 2).Bits()) >> format.fraction_bits;
    const Number as_float = (exponent + x.Like(Rounder(x)).Bits()).AsFloat(x) - Rounder(x);
    return {as_float.Unless(subnormal, as_float - format.fraction_bits),
            (bits - (exponent << format.fraction_bits)).AsFloat(x) - 1};
  }

  static Number LogAtEdges(const Number& x, const Number& ordinary) {
    return ordinary.Unless(!(x < INFINITY), x).Unless(x < 0, NAN).Unless(x.Equals(0), -INFINITY);
  }

  Number WidePower(const Number& a, const Number& y) const {
    llvm::Type* wide = a.builder().getDoubleTy();
    return Exp(Log(a.Cast(wide)) * y.Cast(wide)).Cast(a.type()->getScalarType());
  }

  // An error in y * log(a) grows up to 745 times, so the logarithm is taken to 64 bits.
  Number PrecisePower(const Number& a, const Number& y) const {
    const FloatFormat& format = DoubleFormat();
    const auto [exponent, f] = Decompose(a);
    const Pair divisor = QuickSum(f.Like(2), f);
    const Number s = f / divisor.high;
    const Number s_low = (-s).Fma(divisor.low, (-s).Fma(divisor.high, f)) / divisor.high;
    const Pair square = Product(s, s);
    const Pair cube = Product(square.high, s);
    const Number cube_low = cube.low + square.low * s + square.high * s_low * 3;
    const Pair factor =
        QuickSum(s.Like(2.0 / 3), square.high.MulAdd(square.high.Polynomial(kPreciseLog), kTwoThirdsLow));
    const Pair series = Product(cube.high, factor.high);
    const Pair near_one = QuickSum(s * 2, series.high);
    const Pair rough = QuickSum(exponent * format.ln2_high, near_one.high);
    const Number rest =
        series.low + cube.high * factor.low + cube_low * factor.high + s_low * 2 + near_one.low + rough.low;
    const Pair log = QuickSum(rough.high, exponent.MulAdd(format.ln2_low, rest));

    const Pair product = Product(LogAtEdges(a, log.high), y);
    const Number power = Exp(product.high);
    return power.Unless((power > 0) & (power < INFINITY),
                        power.MulAdd(log.low.MulAdd(y, product.low), power));
  }

  bool scales_;
};

}  // namespace

llvm::Value* CallPrelude(llvm::IRBuilder<>& builder, std::string_view name,
                         llvm::ArrayRef<llvm::Value*> operands) {
  llvm::Type* type = operands[0]->getType();
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
  const std::string lanes = vector != nullptr ? "v" + std::to_string(vector->getNumElements()) : "";
  const std::string symbol =
      "hone." + std::string(name) + "." + lanes + "f" + std::to_string(type->getScalarSizeInBits());
  auto* signature = llvm::FunctionType::get(type, std::vector<llvm::Type*>(operands.size(), type), false);
  return builder.CreateCall(builder.GetInsertBlock()->getModule()->getOrInsertFunction(symbol, signature),
                            operands);
}

bool IsForGpu(const llvm::IRBuilder<>& builder) {
  return builder.GetInsertBlock()->getModule()->getTargetTriple().isNVPTX();
}

llvm::Value* EmitMultiplyAdd(llvm::IRBuilder<>& builder, llvm::Value* x, llvm::Value* y, llvm::Value* z) {
  if (builder.GetInsertBlock()->getModule()->getModuleFlag(kUnfusedFlag) != nullptr)
    return builder.CreateFAdd(builder.CreateFMul(x, y), z);
  // The passes that run for a GPU would round a product of constants in an fmuladd.
  if (IsForGpu(builder)) return builder.CreateFMA(x, y, z);
  return builder.CreateIntrinsic(llvm::Intrinsic::fmuladd, {x->getType()}, {x, y, z});
}

void ForbidFusing(llvm::Module& module) { module.setModuleFlag(llvm::Module::Override, kUnfusedFlag, 1U); }

bool DefinePreludeFunction(llvm::Function& function, bool scales) {
  llvm::StringRef symbol = function.getName();
  if (!symbol.consume_front("hone.")) return false;
  const llvm::StringRef name = symbol.split('.').first;
  if (!llvm::is_contained({"exp", "log", "tanh", "erf", "sin", "cos", "pow", "decay"}, name)) return false;

  llvm::IRBuilder<> builder(llvm::BasicBlock::Create(function.getContext(), "", &function));
  const Functions functions(scales);
  const Number x(builder, function.getArg(0));
  const auto body = [&] {
    if (name == "exp") return functions.Exp(x);
    if (name == "decay") return functions.Decay(x);
    if (name == "log") return Functions::Log(x);
    if (name == "tanh") return functions.Tanh(x);
    if (name == "erf") return functions.Erf(x);
    if (name == "pow") return functions.Pow(x, x.With(function.getArg(1)));
    return Sine(x, name == "cos" ? 1 : 0, FormatOf(x));
  };
  builder.CreateRet(body().value());
  return true;
}

}  // namespace hone
