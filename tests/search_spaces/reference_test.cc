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

TEST(Reference, AdmitsTheDriftOfASumOfEqualTerms) {
  const Program program =
      FromSource("kernel k(x: f32[N]) -> (y: f32) { y = sum[i](select(x[i] > 9, 0.3, 0.1)) }", "N=50000")
          .program;
  const float total = Sum(Values(50'000, 0.1), 1, 0);
  EXPECT_GT(std::abs(total - 5000), 1);
  EXPECT_EQ(FindMismatch(program.tensors[1], DrawSample(program, SampleKind::kRandom, 0)[1], &total),
            std::nullopt);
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
