#include "search_spaces/reference/accumulator.h"

namespace hone {
namespace {

// How many standard deviations of random rounding error, at the least, a noisy sum is allowed.
constexpr double kNoiseMargin = 4;

// However long an f32 sum is, no term passes through more additions than this: a contraction of 4,096 runs
// straight through, and then meets the other lanes, steps and threads. Longer sums run in blocks.
constexpr double kMostSingleRoundings = 4096 + 1024;

// An online reduction takes exp(x) as a power of two, which is off by up to 2|x| ulp before it underflows,
// and rescales its totals.
constexpr double kOnlineRoundings = 400;
// A weight that is subnormal in a narrow type has an absolute error, which its other factor magnifies.
constexpr double kLargeFactor = 8;

constexpr int kRowsAtOnce = 8;

// The hot loops are apart, and built for several instruction sets, so that they run on wide vectors.
#if defined(__x86_64__) && !defined(HONE_SANITIZED)
#define HONE_VECTORIZED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define HONE_VECTORIZED
#endif

HONE_VECTORIZED void AddRows(const std::array<double, kRowsAtOnce> weights, const double* __restrict rows,
                             int64_t row_step, double* __restrict sums, double* __restrict magnitudes,
                             int length) {
  for (int i = 0; i < length; ++i) {
    double sum = 0;
    double magnitude = 0;
    for (int k = 0; k < kRowsAtOnce; ++k) {
      const double product = weights[k] * rows[k * row_step + i];
      sum += product;
      magnitude += std::abs(product);
    }
    sums[i] += sum;
    magnitudes[i] += magnitude;
  }
}

template <bool kUniformA, bool kUniformB>
void MultiplyAdd(const Row& a, const Row& b, double* __restrict values, double* __restrict errors,
                 double* __restrict magnitudes, int length) {
  static constexpr std::array<double, kRowLength> kExact{};
  const double* a_errors = a.errors != nullptr ? a.errors : kExact.data();
  const double* b_errors = b.errors != nullptr ? b.errors : kExact.data();
  for (int i = 0; i < length; ++i) {
    const Bounded x = {a.values[kUniformA ? 0 : i], a_errors[kUniformA ? 0 : i]};
    const Bounded y = {b.values[kUniformB ? 0 : i], b_errors[kUniformB ? 0 : i]};
    const Bounded product = Product(x, y);
    values[i] += product.value;
    errors[i] += product.error;
    magnitudes[i] += std::abs(product.value);
  }
}

bool AllFinite(const Row& row, int length) {
  int others = 0;
  for (int i = 0; i < (row.uniform ? 1 : length); ++i) others += std::abs(row.values[i]) <= DBL_MAX ? 0 : 1;
  for (int i = 0; row.errors != nullptr && i < (row.uniform ? 1 : length); ++i)
    others += row.errors[i] <= DBL_MAX ? 0 : 1;
  return others == 0;
}

}  // namespace

Accumulator::Accumulator(const Plan& plan, int length)
    : plan_(plan),
      rounding_(plan.node->type),
      float_sum_(plan.node->combiner == Op::kAdd && IsFloat(plan.node->type)),
      length_(length) {
  std::fill_n(values_.begin(), length, Identity(plan.node->combiner, plan.node->type));
  std::fill_n(errors_.begin(), length, 0);
  std::fill_n(magnitudes_.begin(), length, 0);
}

void Accumulator::Combine(int i, Bounded term, double magnitude) {
  Bounded result = {values_[i] + term.value, errors_[i] + term.error};
  if (!float_sum_) {
    result = ApplyBounded(plan_.node->combiner, plan_.node->type, rounding_, true, {values_[i], errors_[i]},
                          term, {});
  }
  values_[i] = result.value;
  errors_[i] = result.error;
  magnitudes_[i] += magnitude;
}

void Accumulator::Add(const Row& terms, int length) {
  for (int i = 0; i < length; ++i) Combine(i, terms[i], std::abs(terms[i].value));
}

void Accumulator::AddProducts(const Row& a, const Row& b, int length) {
  if (b.uniform && !a.uniform) return AddProducts(b, a, length);
  if (AllFinite(a, length) && AllFinite(b, length)) {
    const auto loop = b.uniform ? MultiplyAdd<true, true>
                                : (a.uniform ? MultiplyAdd<true, false> : MultiplyAdd<false, false>);
    return loop(a, b, values_.data(), errors_.data(), magnitudes_.data(), length);
  }
  const bool whole = plan_.operands[0].texture == Texture::kWhole;
  for (int i = 0; i < length; ++i) {
    const Bounded product = ApplyBounded(Op::kMultiply, plan_.node->type, rounding_, whole, a[i], b[i], {});
    const bool open = IsLeftOpen(plan_.operands[0], a[i].value, b[i].value, product.value);
    Combine(i, open ? Bounded{0, INFINITY} : product, std::abs(product.value));
  }
}

void Accumulator::AddScaledRows(const Row& scales, int64_t scale_step, const double* rows, int64_t row_step,
                                int64_t count) {
  std::array<double, kRowLength> unused{};
  for (int64_t first = 0; first < count; first += kRowsAtOnce) {
    const int64_t last = std::min(first + kRowsAtOnce, count);
    std::array<double, kRowsAtOnce> weights{};
    std::array<double, kRowsAtOnce> errors{};
    bool plain = last - first == kRowsAtOnce && (plan_.finite_inputs || scales.errors == nullptr);
    for (int64_t k = first; k < last; ++k) {
      const double weight = weights[k - first] = scales.values[k * scale_step];
      const double error = errors[k - first] = scales.errors != nullptr ? scales.errors[k * scale_step] : 0;
      plain &= std::isfinite(weight + error) && (plan_.finite_inputs || weight != 0);
    }
    if (plain) {
      AddRows(weights, rows + first * row_step, row_step, values_.data(), magnitudes_.data(), length_);
      if (scales.errors != nullptr)
        AddRows(errors, rows + first * row_step, row_step, unused.data(), errors_.data(), length_);
      continue;
    }
    for (int64_t k = first; k < last; ++k)
      AddProducts({&weights[k - first], &errors[k - first], true}, {rows + k * row_step}, length_);
  }
}

void Accumulator::Collapse() {
  for (int i = 1; i < length_; ++i) Combine(0, {values_[i], errors_[i]}, magnitudes_[i]);
}

Bounded Accumulator::Result(int i, double terms, Texture texture) const {
  const Bounded result = {values_[i], errors_[i]};
  if (!float_sum_) return result;
  if (result.Unknown()) return {0, INFINITY};
  if (!std::isfinite(result.value)) return {result.value, 0};
  const double magnitude = magnitudes_[i] + result.error;
  if (magnitude > rounding_.highest) return {0, INFINITY};  // whether it overflows depends on the order
  const bool exact = texture == Texture::kWhole && result.error == 0 && magnitude < rounding_.exact_below;
  if (exact || magnitude == 0) return result;
  double roundings =
      1 + (texture == Texture::kNoisy ? std::min(terms, kNoiseMargin * std::sqrt(terms)) : terms);
  if (plan_.node->type == ScalarType::kF32) roundings = std::min(roundings, kMostSingleRoundings);
  const Plan& term = plan_.operands[0];
  double error = (roundings + (term.exponential ? kOnlineRoundings : 0)) * rounding_.unit * magnitude +
                 terms * rounding_.underflow;
  if (term.narrow) {
    const ScalarTraits& narrow = Traits(*term.narrow);
    error += std::ldexp(magnitude, -narrow.precision) +
             std::ldexp(terms * kLargeFactor, narrow.min_exponent - narrow.precision);
  }
  return {result.value, result.error + error};
}

}  // namespace hone
