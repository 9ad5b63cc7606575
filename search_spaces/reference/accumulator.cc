#include "search_spaces/reference/accumulator.h"

namespace hone {
namespace {

// How many standard deviations of random rounding error, at the least, a noisy sum is allowed.
constexpr double kNoiseMargin = 4;

// The hot loop of every contraction, apart so that the compiler vectorises it.
template <bool kUniform>
void MultiplyAdd(const double* __restrict a, const double* __restrict b, double* __restrict values,
                 double* __restrict magnitudes, int length) {
  for (int i = 0; i < length; ++i) {
    const double product = a[kUniform ? 0 : i] * b[i];
    values[i] += product;
    magnitudes[i] += std::abs(product);
  }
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
  const auto finite = [&](const Row& row) {
    // The sum is finite only if every element is.
    double sum = 0;
    for (int i = 0; i < (row.uniform ? 1 : length); ++i) sum += row.values[i];
    return std::isfinite(sum);
  };
  if (b.uniform || a.errors != nullptr || b.errors != nullptr) {
    if (a.uniform && !b.uniform && b.errors == nullptr && std::isfinite(a.values[0] + a.errors[0]) &&
        (plan_.finite_inputs || finite(b))) {
      for (int i = 0; i < length; ++i) errors_[i] += a.errors[0] * std::abs(b.values[i]);
      return AddProducts({a.values, nullptr, true}, b, length);
    }
    for (int i = 0; i < length; ++i) {
      const Bounded product = ApplyBounded(Op::kMultiply, plan_.node->type, rounding_,
                                           plan_.operands[0].texture == Texture::kWhole, a[i], b[i], {});
      Combine(i, product, std::abs(product.value));
    }
  } else {
    (a.uniform ? MultiplyAdd<true> : MultiplyAdd<false>)(a.values, b.values, values_.data(),
                                                         magnitudes_.data(), length);
  }
  // A schedule may drop a term that padding or a mask makes zero, so zero times infinity may not count.
  if (plan_.finite_inputs || (a.uniform && a.values[0] != 0 && std::isfinite(a.values[0]))) return;
  for (int i = 0; i < length; ++i) {
    if ((a[i].value == 0 || b[i].value == 0) && std::isnan(a[i].value * b[i].value)) errors_[i] = INFINITY;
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
  const double roundings =
      1 + (texture == Texture::kNoisy ? std::min(terms, kNoiseMargin * std::sqrt(terms)) : terms);
  return {result.value, result.error + roundings * rounding_.unit * magnitude + terms * rounding_.underflow};
}

}  // namespace hone
