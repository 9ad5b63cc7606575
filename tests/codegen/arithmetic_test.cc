// The promises about arithmetic that are finer than the interpreter's bounds.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>

#include "runtime/hardware.h"
#include "search_spaces/legality.h"
#include "search_spaces/schedule_space.h"
#include "tests/fixtures/expect.h"
#include "tests/fixtures/kernels.h"

namespace hone {
namespace {

using testing::DoubleNear;
using testing::Each;

double Single(double value) { return RoundTo(ScalarType::kF32, value); }

Values Uniform(int64_t count, double low, double high, std::mt19937_64& random) {
  Values values(count);
  for (double& value : values) value = Single(std::uniform_real_distribution(low, high)(random));
  return values;
}

// Calls `check` with the default schedule, and with random ones, on every target.
void ForSomeSchedules(const Program& program, int random_ones, std::mt19937_64& random,
                      const std::function<void(const Target&, const Schedule&)>& check) {
  for (const std::string& name : RunnableTargets()) {
    const Target target = HostTarget(name);
    for (int i = 0; i <= random_ones && !testing::Test::HasFailure(); ++i) {
      const Schedule schedule =
          ScheduleBy(i == 0 ? ChoosePreferred : ChooseAtRandom(random), program, target);
      SCOPED_TRACE(name + " " + ToJson(schedule));
      check(target, schedule);
    }
  }
}

TEST(Arithmetic, ANamedValueHasTheSameBitsForEveryReader) {
  constexpr int64_t kRows = 3;
  constexpr int64_t kColumns = 22;
  std::mt19937_64 random(1);
  for (const char* value :
       {"x[m, n] * 0.3", "x[m, n] / 255", "x[m, n] * w[n]", "-(x[m, n] * w[n])",
        "x[m, n] * w[n] + w[0] * 0.7", "1 - x[m, n] * x[m, n]", "(n + 22 * m) * 0.1 + 0.7",
        "(n + 22 * m) * 0.1 - w[n] - 5", "exp(n * 0.1) * (m + 0.3)", "f32(x[m, n] * w[n])",
        "select(n < 9, x[m, n] * 0.3, x[m, n] * w[n])", "sum[k < 1](x[m, n] * w[n + k])", "product[m, n]"}) {
    const std::string source = fmt::format(R"(
      kernel k(x: f32[M, N], w: f32[N], c: f32[M, N])
          -> (copy: f32[M, N], less_c: f32[M, N], less_top: f32[M, N], share: f32[M, N], pair: f32[M, N / 2], last: f32) {{
        product[m, n] = x[m, n] * w[n] * 0.9
        z[m < M, n < N] = {}
        top[m] = max[n](z[m, n])
        copy[m, n] = z[m, n]
        less_c[m, n] = (z[m, n] - c[m, n]) + (z[m, n] - z[m, n])
        less_top[m, n] = top[m] - z[m, n]
        share[m, n] = z[m, n] / top[m]
        pair[m, n] = sum[j < 2](z[m, 2 * n + j])
        last = z[M - 1, N - 1]
      }})",
                                           value);
    SCOPED_TRACE(source);
    const Program program = FromSource(source, fmt::format("M={} N={}", kRows, kColumns)).program;
    const Values x = Uniform(kRows * kColumns, -9, 9, random);
    const Values w = Uniform(kColumns, 1, 2, random);
    ForSomeSchedules(program, 1, random, [&](const Target& target, const Schedule& schedule) {
      const Values z = Compiled(program, {x, w, {0}}, target, schedule)[0];
      std::vector<Values> expected = {z, Values(z.size()), {}, {}, {}, {z.back()}};
      for (int64_t i = 0; i < std::ssize(z); ++i) {
        const double top = std::ranges::max(std::span(z).subspan(i - i % kColumns, kColumns));
        expected[2].push_back(Single(top - z[i]));
        expected[3].push_back(Single(z[i] / top));
        if (i % 2 == 0) expected[4].push_back(Single(z[i] + z[i + 1]));
      }
      EXPECT_EQ(Compiled(program, {x, w, z}, target, schedule), expected);
    });
  }
}

TEST(Arithmetic, AProductThatIsWrittenTwiceHasOneValue) {
  const Program program = FromSource(R"(kernel k(x: f32[2, 64]) -> (y: f32[2, 64]) {
    top[m] = max[j](1.7 * x[m, j])
    y[m, n] = exp(x[m, n] * 1.7 - top[m])
  })")
                              .program;
  std::mt19937_64 random(2);
  ForSomeSchedules(program, 1, random, [&](const Target& target, const Schedule& schedule) {
    EXPECT_THAT(Compiled(program, {{-1e10}}, target, schedule)[0], Each(1));
  });
}

TEST(Arithmetic, OtherProductsAreFused) {
  const Program program = FromSource("kernel k(x: f32[8]) -> (y: f32[8]) { y[i] = x[i] * x[i] - 1 }").program;
  for (const std::string& name : RunnableTargets()) {
    const Target target = HostTarget(name);
    const bool fuses = target.IsGpu() || target.isa->fused_multiply_add;
    EXPECT_THAT(Compiled(program, {{1 + 0x1p-12}}, name), Each(0x1p-11 + (fuses ? 0x1p-24 : 0))) << name;
  }
}

// In runs of one size, from the least to the greatest: one lane out of range sends a whole vector to the
// divider.
Values AcrossTheRange(ScalarType type, int count, int run, std::mt19937_64& random) {
  const double lowest = Traits(type).min_exponent - 24;
  const double highest = std::log2(Traits(type).highest);
  Values values(count);
  for (int i = 0; i < count; ++i) {
    const int start = i / run * run;
    const double size = std::exp2(lowest + (highest - lowest) * (start + run / 2.0) / count);
    values[i] = RoundTo(type, size * std::uniform_real_distribution(-1.0, 1.0)(random));
  }
  return values;
}

TEST(Arithmetic, DivisionIsCorrectlyRounded) {
  std::mt19937_64 random(3);
  for (const ScalarType type : {ScalarType::kF32, ScalarType::kF64}) {
    const double highest = Traits(type).highest;
    const double least_normal = std::ldexp(1.0, Traits(type).min_exponent);
    Values divisors = {0,   -0.0,    1,           3,           -3,           255,         INFINITY,
                       NAN, highest, highest / 5, 3 / highest, least_normal, 0x1.fffffep0};
    for (double& divisor : divisors) divisor = RoundTo(type, divisor);
    Values x = AcrossTheRange(type, 4096, 32, random);
    for (size_t i = 0; i < x.size(); i += 29) x[i] = divisors[i % divisors.size()];
    for (const double divisor : AcrossTheRange(type, 27, 1, random)) divisors.push_back(std::abs(divisor));
    // An f64 has the bits to round a quotient of f32s twice.
    std::vector<Values> expected(2);
    for (const double divisor : divisors) {
      for (const double value : x) expected[0].push_back(RoundTo(type, value / divisor));
    }
    for (const double value : x) expected[1].push_back(RoundTo(type, value / 49));
    const Program program = FromSource(R"(kernel k<T>(x: T[4096], d: T[40]) -> (y: T[40, 4096], z: T[4096]) {
      y[m, n] = x[n] / d[m]
      z[n] = x[n] / 49
    })",
                                       fmt::format("T={}", Name(type)))
                                .program;
    ForSomeSchedules(program, 2, random, [&](const Target& target, const Schedule& schedule) {
      const std::vector<Values> actual = Compiled(program, {x, divisors}, target, schedule);
      EXPECT_TRUE(std::ranges::equal(actual, expected, Same)) << Name(type);
      const auto is_minus_zero = [](double value) { return value == 0 && std::signbit(value); };
      EXPECT_TRUE(std::ranges::equal(actual[0], expected[0], {}, is_minus_zero, is_minus_zero)) << Name(type);
    });
  }
}

struct LongSum {
  std::string source;
  double terms;
};

// Every input holds `term`, and each result is `terms` times that.
void ExpectNoDrift(const LongSum& sum, double term, const Target& target, const Chooser& choose) {
  const Program program = FromSource(sum.source).program;
  const Schedule schedule = ScheduleBy(choose, program, target);
  SCOPED_TRACE(fmt::format("{} of {} on {} {}", sum.source, term, ToString(target), ToJson(schedule)));
  std::vector<Values> inputs = {{term}};
  inputs.resize(program.WithRole(Role::kInput).size(), {1});
  const double exact = Single(term) * sum.terms;
  EXPECT_THAT(Compiled(program, inputs, target, schedule)[0], Each(DoubleNear(exact, 1e-5 * exact)));
}

// In each form {0} stands for `n`, and {1} for a hundredth of it.
std::vector<LongSum> SumsOf(int64_t n, std::initializer_list<const char*> forms) {
  std::vector<LongSum> sums;
  for (const char* form : forms)
    sums.push_back({"kernel k" + fmt::format(fmt::runtime(form), n, n / 100), static_cast<double>(n)});
  return sums;
}

// `n` is a multiple of 100. Most read an element many times, to spare memory.
std::vector<LongSum> LongSums(int64_t n) {
  return SumsOf(
      n,
      {
          "(x: f32[{1}]) -> (y: f32) {{ y = sum[i, j < 100](x[i]) }}",
          "(x: f32[{1}]) -> (y: f32) {{ y = sum[j < 100, i](x[i]) }}",
          "(x: f32[100, 3]) -> (y: f32[3]) {{ y[c] = sum[i < {1}, j](x[j, c]) }}",
          "(x: f32[{1}, 16]) -> (y: f32[16]) {{ y[c] = sum[j < 100, i](x[i, c]) }}",
          "(x: f32[2, {1}]) -> (y: f32[2]) {{ y[r] = sum[j < 100, i](x[r, i]) }}",
          "(a: f32[2, {1}], b: f32[100, 8]) -> (y: f32[2, 8]) {{ y[m, n] = sum[j, k](a[m, k] * b[j, n]) }}",
      });
}

// With one axis, so that each term has an element of its own.
std::vector<LongSum> PlainSums(int64_t n) {
  return SumsOf(
      n, {
             "(x: f32[{0}]) -> (y: f32) {{ y = sum[i](x[i]) }}",
             "(x: f32[{0}, 3]) -> (y: f32[3]) {{ y[c] = sum[i](x[i, c]) }}",
             "(x: f32[{0}, 20]) -> (y: f64[20]) {{ y[c] = sum[i](x[i, c]) + 0 * max[i](x[i, c]) }}",
             "(a: f32[3, {0}], b: f32[{0}, 16]) -> (y: f32[3, 16]) {{ y[m, n] = sum[k](a[m, k] * b[k, n]) }}",
             R"((x: f32[2, {0}]) -> (y: f32[2]) {{
             top[m] = max[n](x[m, n])
             y[m] = sum[n](exp(x[m, n] - top[m]) * x[m, n])
           }})",
         });
}

std::vector<Target> CpuTargets() {
  std::vector<Target> targets;
  for (const std::string& name : RunnableTargets()) {
    if (name == "emulator") continue;
    for (const int threads : {1, 3})
      targets.push_back(HostTarget(fmt::format("{},threads={}", name, threads)));
  }
  return targets;
}

TEST(Arithmetic, AHundredMillionEqualTermsDoNotDrift) {
  for (const Target& target : CpuTargets()) {
    for (const LongSum& sum : LongSums(100'000'000)) ExpectNoDrift(sum, 0.1, target, ChoosePreferred);
  }
  ExpectNoDrift(PlainSums(100'000'000)[0], 0.1, HostTarget("cpu"), ChoosePreferred);
}

TEST(Arithmetic, SumsDoNotDriftAtAnyLengthUnderAnySchedule) {
  const Point split = {{"split_reduction", 3}};
  std::mt19937_64 random(4);
  for (const Target& target : CpuTargets()) {
    for (const int64_t terms : {4100, 30'011, 700'001}) {
      for (const LongSum& sum : PlainSums(terms)) {
        ExpectNoDrift(sum, Uniform(1, 0.1, 1, random)[0], target, ChoosePreferred);
        ExpectNoDrift(sum, Uniform(1, 0.1, 1, random)[0], target, ChooseAtRandom(random));
        ExpectNoDrift(sum, Uniform(1, 0.1, 1, random)[0], target, Follow(split));
      }
    }
  }
}

TEST(Arithmetic, SumsDoNotDriftOnAGpu) {
  // Unsplit, and with few threads, each takes many terms.
  const Point few_threads = {{"split_reduction", 1}, {"threads", 64}, {"lanes", 1}, {"online", 1}};
  const Target target = HostTarget("emulator");
  for (const LongSum& sum : PlainSums(200'003)) ExpectNoDrift(sum, 0.1, target, Follow(few_threads));
  const LongSum on_tensor_cores = {
      "kernel k(a: f16[16, 100000], b: f16[100000, 16]) -> (y: f32[16, 16]) { y[m, n] = sum[k](a[m, k] * "
      "b[k, n]) }",
      1e5};
  ExpectNoDrift(on_tensor_cores, RoundTo(ScalarType::kF16, 0.7), target, Follow(few_threads));
}

TEST(Arithmetic, AStoredOnlineSumOfTooManyStepsIsRefused) {
  const Program program = FromSource(PlainSums(1 << 20).back().source).program;
  const Target target = HostTarget("cpu");
  Schedule schedule = DefaultSchedule(program, target);
  ASSERT_GT(schedule.stages.back().online_step, 0);
  schedule.stages.back().online_step = 256;
  EXPECT_THAT(ErrorOf([&] { ApplySchedule(program, target, schedule); }), HasSubstr("would drift"));
}

}  // namespace
}  // namespace hone
