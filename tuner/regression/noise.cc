#include "tuner/regression/noise.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace hone {
namespace {

constexpr auto kTails = std::to_array<double>({3, 4, 6, 10, 20, 1000});
// In log likelihood.
constexpr double kRuledOut = 2;
constexpr int kIterations = 8;
// A regression that was recorded once must not pass for noise.
constexpr double kWildest = 5;
constexpr double kLeastScale = 0.002;

}  // namespace

double FitScale(const Residuals& residuals, double tails) {
  const double limit = kWildest * residuals.rough_scale;
  double variance = residuals.rough_scale * residuals.rough_scale;
  for (int i = 0; i < kIterations; ++i) {
    double sum = 0;
    for (const double value : residuals.values) {
      const double square = std::min(value * value, limit * limit);
      sum += square * (tails + 1) / (tails + square / variance);
    }
    variance = std::max(sum / std::max(residuals.degrees, 1.0), kLeastScale * kLeastScale);
  }
  return std::sqrt(variance);
}

double FitTails(std::span<const Residuals> all) {
  std::array<double, kTails.size()> likelihoods{};
  for (size_t i = 0; i < kTails.size(); ++i) {
    const double tails = kTails[i];
    const double constant = std::lgamma((tails + 1) / 2) - std::lgamma(tails / 2) - std::log(tails) / 2;
    for (const Residuals& residuals : all) {
      const double scale = FitScale(residuals, tails);
      likelihoods[i] += residuals.degrees * (constant - std::log(scale));
      for (const double value : residuals.values) likelihoods[i] -= (tails + 1) / 2 * std::log1p(value * value / (scale * scale * tails));
    }
  }
  const double least = std::ranges::max(likelihoods) - kRuledOut;
  return kTails[std::ranges::find_if(likelihoods, [&](double one) { return one >= least; }) - likelihoods.begin()];
}

}  // namespace hone
