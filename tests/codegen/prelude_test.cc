#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>

#include "tests/fixtures/kernels.h"

namespace hone {
namespace {

using Reference = std::function<long double(long double, long double)>;

// Special values, then ordinary ones, then ones of every magnitude.
Values Arguments(ScalarType type, std::mt19937_64& random, bool second) {
  const Values special = {
      0,         -0.0, 1,    -1,     2,     -2,   3,        -3,   0.5,  INFINITY,
      -INFINITY, NAN,  88.7, -103.9, 709.7, -745, 0x1p-140, 1e30, M_PI, 0x1.6ac5b262ca1ffp849};
  Values values;
  for (size_t i = 0; i < special.size() * special.size(); ++i)
    values.push_back(special[second ? i / special.size() : i % special.size()]);
  std::uniform_real_distribution<double> unit(-1, 1);
  for (int i = 0; i < 30'000; ++i) {
    const double exponent = i % 3 == 0 && !second ? unit(random) * (-Traits(type).min_exponent + 20)
                                                  : unit(random) * (second ? 9 : 4);
    values.push_back(unit(random) * std::exp2(exponent));
  }
  for (double& value : values) value = RoundTo(type, value);
  return values;
}

double UlpsOff(ScalarType type, long double exact, double actual) {
  const double rounded = RoundTo(type, static_cast<double>(exact));
  if (!std::isfinite(rounded) || !std::isfinite(actual)) return Same({rounded}, {actual}) ? 0 : INFINITY;
  const int last_place = std::max(std::ilogb(exact), Traits(type).min_exponent) - Traits(type).precision + 1;
  return static_cast<double>(std::ldexp(std::abs(actual - exact), -last_place));
}

void ExpectWithinFourUlp(const std::string& value, const Reference& reference) {
  for (const ScalarType type : {ScalarType::kF32, ScalarType::kF64}) {
    std::mt19937_64 random(4);
    const Values x = Arguments(type, random, false);
    const Values y = Arguments(type, random, true);
    const std::string source = fmt::format(
        "kernel k(x: {0}[{1}], y: {0}[{1}]) -> (z: {0}[{1}]) {{ z[i] = {2} }}", Name(type), x.size(), value);
    for (const std::string& target : RunnableTargets()) {
      const Values actual = Compiled(FromSource(source).program, {x, y}, target);
      for (size_t i = 0; i < x.size(); ++i) {
        ASSERT_LE(UlpsOff(type, reference(x[i], y[i]), actual[i]), 4)
            << fmt::format("{} {} at {}, {}: {}", Name(type), target, x[i], y[i], actual[i]);
      }
    }
  }
}

TEST(Prelude, Exp) {
  ExpectWithinFourUlp("exp(x[i])", [](auto x, auto) { return std::exp(x); });
}
TEST(Prelude, Log) {
  ExpectWithinFourUlp("log(x[i])", [](auto x, auto) { return std::log(x); });
}
TEST(Prelude, Tanh) {
  ExpectWithinFourUlp("tanh(x[i])", [](auto x, auto) { return std::tanh(x); });
}
TEST(Prelude, Erf) {
  ExpectWithinFourUlp("erf(x[i])", [](auto x, auto) { return std::erf(x); });
}
TEST(Prelude, Sin) {
  ExpectWithinFourUlp("sin(x[i])", [](auto x, auto) { return std::sin(x); });
}
TEST(Prelude, Cos) {
  ExpectWithinFourUlp("cos(x[i])", [](auto x, auto) { return std::cos(x); });
}
TEST(Prelude, Rsqrt) {
  ExpectWithinFourUlp("rsqrt(x[i])", [](auto x, auto) { return 1 / std::sqrt(x); });
}
TEST(Prelude, Pow) {
  ExpectWithinFourUlp("pow(x[i], y[i])", [](auto x, auto y) { return std::pow(x, y); });
}

}  // namespace
}  // namespace hone
