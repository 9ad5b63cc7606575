#include <cmath>

#include "search_spaces/text.h"
#include "tests/fixtures/expect.h"
#include "tests/fixtures/kernels.h"

namespace hone {
namespace {

constexpr double kNan = NAN;
constexpr double kInf = INFINITY;

std::string Diagnose(const std::string& body) {
  return ErrorOf(
      [&] { FromSource("kernel k(x: f32[N], m: f32[N, 3]) -> (y: f32[N]) {\n" + body + "\n}", "N=8"); });
}

// The interpreter and the compiled kernel must both give exactly `expected`.
void ExpectResult(const std::string& source, const std::vector<Values>& inputs, const Values& expected) {
  SCOPED_TRACE(source);
  const Program program = FromSource(source).program;
  EXPECT_PRED2(Same, Interpreted(program, inputs).values, expected);
  for (const std::string& target : RunnableTargets())
    EXPECT_PRED2(Same, Compiled(program, inputs, target), expected) << target;
}

void ExpectMap(const std::string& from, const std::string& to, const std::string& value, const Values& x,
               const Values& expected) {
  ExpectResult(
      fmt::format("kernel k(x: {0}[{1}]) -> (y: {2}[{1}]) {{ y[i] = {3} }}", from, x.size(), to, value), {x},
      expected);
}

TEST(Diagnostics, NameTheFileLineColumnAndCause) {
  EXPECT_EQ(Diagnose("  y[i] = x[i] + z"),
            "k.hone:2:17: unknown name 'z'\n    y[i] = x[i] + z\n                  ^");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"y[i] = x[i] $ 2", "2:13: unexpected character '$'"},
      {"y[i] = (x[i]", "3:1: expected ',' or ')', found '}'"},
      {"y[i] = x[i]\n + 1", "3:2: to continue a statement"},
      {"y[i] = 2x", "expected a number, found '2x'"},
      {"y[i] = expp(x[i])", "unknown function 'expp'; did you mean 'exp'?"},
      {"y[i] = pow(x[i])", "'pow' takes 2 argument(s), not 1"},
      {"y[i] = x[i, i]", "takes 1 subscript(s), not 2"},
      {"y[i] = x[i * i]", "must be affine"},
      {"y[i] = x[i / 0]", "division by zero"},
      {"y[i] = x[i + 1]", "2:12: this subscript can leave 'x'"},
      {"y[i] = select(i > 0, 0, x[i - 1])", "can leave 'x'"},
      {"y[i] = select(x[i] > 0, x[i - 1], 0)", "can leave 'x'"},
      {"y[i] = sum[j](m[j, j])", "'j' indexes a dimension of 3 here, and one of 8 before"},
      {"y[i] = sum[j](x[i])", "'j' indexes no dimension alone"},
      {"y[i] = sum[i](x[i])", "'i' is already in use"},
      {"y[i] = x[i] % 2", "'%' works on integers"},
      {"y[i] = y[i]", "'y' is read before it is defined"},
      {"y[i] = 1\ny[i] = 2", "'y' is already defined"},
      {"x[i] = 1", "'x' is an input"},
      {"t = 1", "output 'y' is never defined"},
      {"y[i] = 0 < i < 3", "comparisons do not chain"},
      {"y[i] = 3000000000", "does not fit in i32"},
  };
  for (const auto& [body, message] : cases) EXPECT_THAT(Diagnose(body), HasSubstr(message)) << body;
}

TEST(Diagnostics, StateTheLimits) {
  EXPECT_THAT(Diagnose("y[i] = " + std::string(100'000, '(')), HasSubstr("limit of 64"));
  EXPECT_THAT(Diagnose("y[i] = " + std::string(100'000, '-')), HasSubstr("limit of 64"));
  EXPECT_THAT(Diagnose("y[i] = " + Join(std::vector<std::string>(5'000, "1"), " + ")),
              HasSubstr("limit of 512"));
  EXPECT_THAT(Diagnose("y[i] = x[i" + Join(std::vector<std::string>(9, " % 97 % 89 % 83 % 79"), "") + "]"),
              HasSubstr("at most 256 terms"));
  EXPECT_THAT(Diagnose("y[i] = " + Join(std::vector<std::string>(61, ""), "pow(") + "x[i]" +
                       Join(std::vector<std::string>(61, ""), ", 2)")),
              HasSubstr("too large"));
  EXPECT_THAT(Diagnose("y[i] = sum[a < 2000000000, b < 2000000000](1)"), HasSubstr("2^50 steps"));
  EXPECT_THAT(ErrorOf([] { FromSource("kernel k(x: f32[1,1,1,1,1,1,1,1,1]) -> (y: f32) { y = 0 }"); }),
              HasSubstr("rank 9; the limit is 8"));
}

TEST(Bounds, AffineConditionsCountInTheProof) {
  for (const char* value :
       {"select(i > 0, x[i - 1], 0)", "select(i == 0 or i == N - 1, 0, x[i - 1] + x[i + 1])",
        "select(i != 0, x[i - 1], 0)", "select(i % 2 == 0, x[i + 1], x[i - 1])",
        "sum[j < N](select(not j > i, x[i - j], 0))", "x[(i + 5) % N]", "x[i - i / 4 * 4]",
        "select(N > 100, x[100], 1)"}) {
    EXPECT_EQ(Diagnose(std::string("y[i] = ") + value), "no error") << value;
  }
}

TEST(Semantics, ConversionsRoundToEvenAndSaturate) {
  ExpectMap("f32", "i8", "x[i]", {0.5, 1.5, 2.5, -2.5, 300, -300, kNan, kInf},
            {0, 2, 2, -2, 127, -128, 0, 127});
  ExpectMap("f64", "i32", "x[i]", {3e9, -3e9, 2147483647.4, kNan},
            {2147483647, -2147483648.0, 2147483647, 0});
  ExpectMap("i32", "u8", "x[i]", {-1, 7, 256}, {0, 7, 255});
  ExpectMap("f32", "f32", "round(x[i])", {0.5, 1.5, -3.5}, {0, 2, -4});
  ExpectMap("f32", "f16", "x[i]", {2049, 2051, 65520, 0x1p-24, 0x1p-26, kNan},
            {2048, 2052, kInf, 0x1p-24, 0, kNan});
  ExpectMap("f32", "bf16", "x[i]", {257, 259, 0x1p-130, kNan, -kInf}, {256, 260, 0x1p-130, kNan, -kInf});
  // Rounding to f32 first would land on the tie, and then go the wrong way.
  ExpectMap("f64", "bf16", "x[i]", {257 + 0x1p-30, -257 - 0x1p-30}, {258, -258});
  ExpectMap("f64", "f16", "x[i]", {2049 + 0x1p-30, 1e300}, {2050, kInf});
}

TEST(Semantics, IntegersWrapAndFloorAsInNumPy) {
  ExpectMap("i32", "i32", "x[i] + 1", {2147483647, 1}, {-2147483648.0, 2});
  ExpectMap("i32", "i32", "-7 // x[i]", {2, -2, 0, -1}, {-4, 3, 0, 7});
  ExpectMap("i32", "i32", "-7 % x[i]", {2, -2, 0, -1}, {1, -1, 0, 0});
  ExpectMap("i32", "i32", "x[i] // -1", {-2147483648.0, 4}, {-2147483648.0, -4});
  ExpectMap("i32", "i32", "-8 >> x[i]", {1, 40}, {-4, -1});
  ExpectMap("u8", "i32", "x[i] * x[i] & 65535", {255, 16}, {65025, 256});
  ExpectMap("i32", "f32", "x[i] / 2 + i // 2", {1, 3, 5}, {0.5, 1.5, 3.5});
}

TEST(Semantics, NanAndInfinityBehaveAsInNumPy) {
  ExpectMap("f32", "f32", "max(x[i], 0)", {kNan, -1, 2}, {kNan, 0, 2});
  ExpectMap("f32", "f32", "min(1, x[i])", {kNan, -1, 2}, {kNan, -1, 1});
  ExpectMap("f32", "f32", "max[j](x[j])", {1, kNan, 3}, {kNan, kNan, kNan});
  ExpectMap("f32", "f32", "exp(x[i])", {-kInf, kInf, kNan}, {0, kInf, kNan});
  ExpectMap("f32", "i32", "(x[i] != x[i]) + 2 * (x[i] >= 0)", {kNan, 1}, {1, 2});
  ExpectMap("f32", "f32", "select(i == 0, 5, x[i])", {kNan, 1}, {5, 1});
}

TEST(Semantics, ScalarsPaddingAndStatedExtents) {
  ExpectResult("kernel k(a: f32, const x: f32[3]) -> (y: f32) { y = a * sum[i](x[i]) }", {{2}, {1, 2, 3}},
               {12});
  ExpectResult(
      "kernel k(x: f32[3]) -> (y: f32[3]) {\n t[i < 5] = pad(x[i - 1], 10)\n y[i] = sum[r < 3](\nt[i + r]) "
      "+\n 1\n}",
      {{1, 2, 3}}, {14, 7, 16});
  ExpectResult("kernel k(x: f32[0]) -> (y: f32[2]) { y[i] = select(i == 0, sum[j](x[j]), max[j](x[j])) }",
               {{}}, {0, -kInf});
  ExpectResult("kernel k(x: f64[1]) -> (y: f64[1]) { y[i] = select(x[i] > 0, 0.1, 0) }", {{1}}, {0.1});
}

// Worked by hand, so that a built-in is pinned to more than the interpreter's agreement.
TEST(Builtins, ComputeWhatTheirNamesSay) {
  const auto expect = [](const std::string& workload, const std::vector<Values>& inputs,
                         const Values& expected) {
    EXPECT_THAT(Compiled(ParseWorkload(workload).program, inputs),
                testing::Pointwise(testing::DoubleNear(1e-4), expected))
        << workload;
  };
  expect("matmul M=2 N=1 K=2", {{1, 2, 3, 4}, {5, 6}}, {17, 39});
  expect("batch_matmul B=2 M=1 N=1 K=2", {{1, 2, 3, 4}, {5, 6, 7, 8}}, {17, 53});
  expect("linear M=1 N=2 K=1", {{2}, {3, 4}, {1, -1}}, {7, 7});
  expect("linear_gelu M=1 N=2 K=1", {{1}, {1, -1}, {0, 0}}, {0.841345, -0.158655});
  expect("linear_i8 M=1 N=1 K=2", {{255, 200}, {-128, 3}}, {-32040});
  expect("conv2d N=1 H=1 W=3 C=1 K=1 R=3 S=3 padding=1 stride=2", {{1, 2, 3}, {9, 9, 9, 1, 10, 100, 9, 9, 9}},
         {210, 32});
  expect("depthwise_conv2d N=1 H=1 W=2 C=2 R=1 S=2", {{1, 2, 3, 4}, {1, 10, 100, 1000}}, {301, 4020});
  expect("max_pool2d N=1 H=1 W=2 C=1 R=3 S=2 padding=1", {{-5, -7}}, {-5, -5, -7});
  expect("softmax M=1 N=2", {{1000, 1000 + std::log(3.0)}}, {0.25, 0.75});
  expect("layer_norm M=1 N=2", {{1, 5}, {2, 3}, {10, 20}}, {8, 23});
  expect("rms_norm M=1 N=2", {{1, 7}, {5, 10}}, {1, 14});
  expect("transpose M=2 N=3", {{1, 2, 3, 4, 5, 6}}, {1, 4, 2, 5, 3, 6});
  expect("attention B=1 L=2 S=2 D=1", {{0, 1}, {0, std::log(3.0)}, {4, 8}}, {6, 7});
  expect("attention B=1 L=2 S=2 D=1 causal=1", {{0, 1}, {0, std::log(3.0)}, {4, 8}}, {4, 7});
  expect("stencil2d H=3 W=3", {{99, 1, 99, 2, 3, 4, 99, 5, 99}}, {3});
  expect("pairwise_distance M=1 N=2 K=2", {{1, 2}, {4, 6, 1, 2}}, {25, 0});
}

}  // namespace
}  // namespace hone
