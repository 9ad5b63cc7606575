#include <cmath>

#include "tests/fixtures/expect.h"
#include "tests/fixtures/kernels.h"
#include "tests/fixtures/random_kernel.h"

namespace hone {
namespace {

// Of one result of type `type`, with N = 50,000 and an i32 input x of 7.
Program Scalar(const std::string& type, const std::string& body) {
  return FromSource(fmt::format("kernel k<N = 50000>(x: i32) -> (y: {}) {{\n{}\n}}", type, body)).program;
}

void ExpectValue(const std::string& type, const std::string& body, double expected) {
  const Program program = Scalar(type, body);
  EXPECT_EQ(Interpreted(program, {{7}}).values, Values{expected}) << body;
  EXPECT_EQ(Compiled(program, {{7}}), Values{expected}) << body;
}

TEST(WideIntegers, ArithmeticOnSizesDoesNotWrap) {
  ExpectValue("f32", "y = 5e9 / (N * N)", 2);
  ExpectValue("f64", "y = N * N * N", 1.25e14);
  ExpectValue("f64", "count = N * N\n twice = 2 * count\n y = twice + 0.5", 5e9 + 0.5);
  ExpectValue("i32", "y = N * (N - 1) // 2", 1'249'975'000);
  ExpectValue("i32", "y = N * N >> 4", 156'250'000);
  ExpectValue("i32", "y = (N * N > 0) + 2 * (x < N * N)", 3);
  ExpectValue("i32", "y = min(x, N * N) + x % (N * N) + x // (N * N)", 14);
  ExpectValue("u8", "y = N * N", 255);
}

TEST(WideIntegers, NorDoesArithmeticOnIndicesOrBytes) {
  ExpectValue("f64", "y = max[i < N](i * i)", 49'999.0 * 49'999);
  ExpectValue("f64", "y = sum[i < 3 * N](i)", 150'000.0 * 149'999 / 2);
  ExpectValue("f64", "square[i < N] = i * i\n y = square[N - 1] + pad(square[N], 1)", 49'999.0 * 49'999 + 1);
  const Program mean =
      FromSource("kernel k(x: u8[N]) -> (y: f32) { y = sum[i](x[i]) / N }", "N=12000000").program;
  EXPECT_EQ(Compiled(mean, {{200}}), Values{200});
}

TEST(WideIntegers, HashesStillWrap) {
  const double wrapped = 2'500'000'000.0 - 0x1p32;
  ExpectValue("f64", "y = i32(N * N)", wrapped);
  ExpectValue("f64", "y = (x - 6) * N * N", wrapped);
  ExpectValue("i32", "h[i < 2] = i * N * N\n y = h[1]", wrapped);

  // Only low bits count here, so nothing is widened, however large the products are.
  for (const char* bits : {"h[i] >> 16 & 32767", "(h[i] >> 16) % 32768", "h[i] // 65536 % 32768"}) {
    const Program program = Scalar(
        "i32",
        fmt::format("h[i < N] = (i * 1103515245 + 12345) * 1103515245 + 12345\n y = sum[i]({})", bits));
    EXPECT_THAT(NormalText(program), testing::Not(HasSubstr("f64"))) << bits;
    double expected = 0;
    for (uint32_t i = 0; i < 50'000; ++i)
      expected += ((i * 1103515245 + 12345) * 1103515245 + 12345) >> 16 & 32767;
    EXPECT_EQ(Compiled(program, {{7}}), Values{expected}) << bits;
  }
}

TEST(WideIntegers, WhatCannotBeExactIsRefused) {
  EXPECT_THAT(ErrorOf([] { Scalar("i32", "y = N * N"); }),
              HasSubstr("2:1: with these sizes the value is 2500000000"));
  EXPECT_THAT(ErrorOf([] { Scalar("i32", "y = N * N * N * N % 7"); }), HasSubstr("too large to be exact"));
}

// An expression of the index i, and its value at each.
struct Formula {
  std::string text;
  std::vector<int64_t> values;
};

constexpr int kPoints = 40;

int64_t Exactly(const std::string& symbol, int64_t a, int64_t b) {
  const auto quotient = static_cast<int64_t>(b == 0 ? 0 : std::floor(static_cast<long double>(a) / b));
  if (symbol == "+") return a + b;
  if (symbol == "-") return a - b;
  if (symbol == "*") return a * b;
  if (symbol == "//") return quotient;
  if (symbol == "%") return b == 0 ? 0 : a - quotient * b;
  if (symbol == "<") return a < b ? 1 : 0;
  return symbol == "min" ? std::min(a, b) : std::max(a, b);
}

// At a depth of 2 it stays below 2^52.
Formula DrawFormula(Dice& dice, int depth) {
  Formula result;
  if (depth == 0) {
    const int slope = dice.OneIn(3) ? 0 : dice.Between(-100, 100);
    const int start = dice.Between(-4000, 4000);
    for (int i = 0; i < kPoints; ++i) result.values.push_back(start + slope * i);
    result.text = fmt::format("({} + {} * i)", start, slope);
    return result;
  }
  const Formula a = DrawFormula(dice, depth - 1);
  const Formula b = DrawFormula(dice, depth - 1);
  const std::string symbol = depth > 2 ? dice.Pick({"+", "-", "//", "%", "<", "min", "max"})
                                       : dice.Pick({"*", "*", "*", "*", "+", "//", "%", "max"});
  result.text = symbol[0] == 'm' ? fmt::format("{}({}, {})", symbol, a.text, b.text)
                                 : fmt::format("({} {} {})", a.text, symbol, b.text);
  for (int i = 0; i < kPoints; ++i) result.values.push_back(Exactly(symbol, a.values[i], b.values[i]));
  return result;
}

TEST(WideIntegers, RandomFormulasAreExact) {
  std::mt19937_64 random(5);
  Dice dice(random);
  for (int round = 0; round < 100; ++round) {
    const Formula formula = DrawFormula(dice, 3);
    const std::string body =
        dice.OneIn(2) ? "y[i] = " + formula.text : fmt::format("t[i < N] = {}\n y[i] = t[i]", formula.text);
    const Program program =
        FromSource("kernel k(x: i32) -> (y: f64[N]) {\n" + body + "\n}", fmt::format("N={}", kPoints))
            .program;
    ASSERT_EQ(Compiled(program, {{0}}), Values(formula.values.begin(), formula.values.end())) << body;
  }
}

TEST(Parameters, AreNotChangedToFit) {
  const auto bind = [](const char* settings) {
    return ErrorOf([&] { ParseWorkload(std::string("rms_norm M=1 N=2 ") + settings); });
  };
  EXPECT_THAT(bind("epsilon=1e-50"), HasSubstr("does not fit in f32, where it would be 0"));
  EXPECT_THAT(bind("epsilon=1e50"), HasSubstr("where it would be inf"));
  EXPECT_EQ(bind("epsilon=1e-50 T=f64"), "no error");
  EXPECT_EQ(bind("epsilon=0"), "no error");
}

}  // namespace
}  // namespace hone
