#include <numeric>

#include "search_spaces/reference/comparison.h"
#include "tests/fixtures/expect.h"
#include "tests/fixtures/kernels.h"
#include "tuner/measure/checker.h"

namespace hone {
namespace {

// Sums in f32 with `ways` interleaved partial sums, leaving out `dropped` values from the middle.
float Sum(const Values& values, size_t ways, size_t dropped) {
  std::vector<float> partial(ways);
  for (size_t i = 0; i < values.size(); ++i) {
    if (i - values.size() / 2 >= dropped) partial[i % ways] += static_cast<float>(values[i]);
  }
  return std::accumulate(partial.rbegin(), partial.rend(), 0.0F);
}

TEST(Reference, A3_AReorderedLongSumPassesAndOneThatDropsATileFails) {
  const Program program =
      FromSource("kernel k(x: f32[N]) -> (y: f32) { y = sum[i](x[i]) }", "N=1048576").program;
  const std::vector<Sample> samples = {DrawSample(program, SampleKind::kRandom, 0),
                                       DrawSample(program, SampleKind::kSmallIntegers, 0)};
  const auto passes = [&](size_t ways, size_t dropped) {
    return std::ranges::none_of(samples, [&](const Sample& sample) {
      const float total = Sum(sample[0].values, ways, dropped);
      return FindMismatch(program.tensors[1], sample[1], &total).has_value();
    });
  };
  for (const size_t ways : {1, 16, 128, 4096}) {
    EXPECT_TRUE(passes(ways, 0)) << ways;
    EXPECT_FALSE(passes(ways, 64)) << ways;
  }
}

TEST(Reference, AdmitsTheDriftOfEqualTermsOnlyAsFarAsASumRunsWithoutBlocks) {
  const auto admits = [](int terms) {
    const Program program =
        FromSource("kernel k(x: f32[N]) -> (y: f32) { y = sum[i](select(x[i] > 9, 0.3, 0.1)) }",
                   fmt::format("N={}", terms))
            .program;
    const float total = Sum(Values(terms, 0.1), 1, 0);
    EXPECT_GT(std::abs(total / (0.1 * terms) - 1), 1e-5);
    return !FindMismatch(program.tensors[1], DrawSample(program, SampleKind::kRandom, 0)[1], &total);
  };
  EXPECT_TRUE(admits(4096));
  EXPECT_FALSE(admits(50'000));
}

TEST(Reference, LeavesOpenWhatADroppedTermOrAFactorTakenOutWouldChange) {
  const auto result = [](const std::string& body, const Values& x, const Values& w) {
    return Interpreted(FromSource("kernel k(x: f32[2], w: f32[2]) -> (y: f32) {\n" + body + "\n}").program,
                       {x, w})[0];
  };
  EXPECT_TRUE(result("p[i] = pad(x[i - 1], 0) * w[i]\n y = sum[i](p[i])", {1, 1}, {INFINITY, 1}).Unknown());
  EXPECT_TRUE(result("y = sum[i](exp(x[i] - 1) * x[i] * w[0])", {1, -1}, {INFINITY, 1}).Unknown());
  EXPECT_TRUE(std::isnan(result("y = sum[i](x[i] * w[0])", {1, -1}, {INFINITY, 1}).value));
  EXPECT_TRUE(std::isnan(result("y = sum[i](exp(x[i] - 1) * w[i])", {1, -1}, {NAN, 1}).value));
}

TEST(Reference, AdmitsEitherSideOfADiscontinuityOnlyWhenItIsClose) {
  const Program program =
      FromSource("kernel k(x: f32[2]) -> (y: f32[2]) { y[i] = floor(x[i] / 3 * 3) }").program;
  const TensorValues expected = Interpreted(program, {{7, 7.5}});
  const auto admits = [&](std::array<float, 2> actual) {
    return !FindMismatch(program.tensors[1], expected, actual.data());
  };
  EXPECT_TRUE(admits({7, 7}));
  EXPECT_TRUE(admits({6, 7}));
  EXPECT_FALSE(admits({7, 6}));
}

TEST(Reference, ALargeWorkloadsRepeatingSampleIsWhatInterpretingAllOfItGives) {
  const std::vector<std::pair<Program, bool>> cases = {
      {ParseWorkload("linear M=150 N=170 K=90").program, true},
      {ParseWorkload("conv2d N=19 H=9 W=9 C=8 K=40 R=3 S=3 padding=1 T=f16").program, true},
      {ParseWorkload("stencil2d H=600 W=700").program, true},
      {ParseWorkload("attention B=18 L=70 S=70 D=20 causal=1").program, true},
      {FromSource("kernel k(x: f32[N, N]) -> (y: f32[N, N]) { y[i, j] = x[i, j] - x[j, i] }", "N=800")
           .program,
       true},
      {FromSource("kernel k(x: f32[N, N]) -> (y: f32[N, N]) { y[i, j] = x[N - 1 - i, j] * j }", "N=800")
           .program,
       false}};
  for (const auto& [program, repeats] : cases) {
    const int output = program.WithRole(Role::kOutput)[0];
    const Tensor& tensor = program.tensors[output];
    const Sample sample = DrawSample(program, SampleKind::kRandom, 0);
    EXPECT_EQ(sample[output].periods != tensor.shape, repeats);
    EXPECT_EQ(sample[output].periods != DrawSample(program, SampleKind::kSmallIntegers, 0)[output].periods,
              repeats);

    Sample whole(sample.size());
    for (int id = 0; id < output; ++id) {
      std::vector<char> bytes(program.tensors[id].SizeBytes());
      EncodeWhole(program.tensors[id], sample[id], bytes.data());
      whole[id].values.resize(program.tensors[id].Elements());
      Decode(program.tensors[id].type, bytes.data(), whole[id].values);
    }
    Interpret(program, whole);
    std::vector<char> actual(tensor.SizeBytes());
    Encode(tensor.type, whole[output].values, actual.data());
    EXPECT_EQ(FindMismatch(tensor, sample[output], actual.data()), std::nullopt);
    actual.back() = 0x7B;
    EXPECT_THAT(FindMismatch(tensor, sample[output], actual.data()).value_or(""),
                HasSubstr(fmt::format("(index {})", tensor.Elements() - 1)));
  }
}

TEST(Reference, RedrawsInputsUntilOutputsAreFinite) {
  const Program program =
      FromSource("kernel k(x: f32[64, 9]) -> (y: f32[64]) { y[i] = sum[j](log(x[i, j])) }").program;
  EXPECT_EQ(CheckableShare(program, DrawSample(program, SampleKind::kRandom, 0)), 1);
}

TEST(Reference, ACheckThatWouldPassAnythingIsRefused) {
  for (const char* value : {"sqrt(-1 - abs(x[i]))", "sin(exp(x[i]) * 1e30)"}) {
    const Program program =
        FromSource(fmt::format("kernel k(x: f32[64]) -> (y: f32[64]) {{ y[i] = {} }}", value)).program;
    EXPECT_THAT(ErrorOf([&] { Checker(program, 0); }), HasSubstr("cannot be checked")) << value;
  }
}

}  // namespace
}  // namespace hone
