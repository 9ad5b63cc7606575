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
// So many scales can lend each other degrees, up to this multiple; but none to one that stands so many
// deviations apart.
constexpr size_t kLeastPooled = 12;
constexpr double kMostLent = 3;
constexpr double kApart = 3;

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
      for (const double value : residuals.values)
        likelihoods[i] -= (tails + 1) / 2 * std::log1p(value * value / (scale * scale * tails));
    }
  }
  const double least = std::ranges::max(likelihoods) - kRuledOut;
  return kTails[std::ranges::find_if(likelihoods, [&](double one) { return one >= least; }) -
                likelihoods.begin()];
}

// Empirical Bayes, on the scales' logarithms.
void Pool(std::vector<Noise>& all) {
  const auto count = static_cast<double>(all.size());
  double mean = 0;
  for (const Noise& noise : all) mean += std::log(noise.scale) / count;
  double spread = 0;
  double sampling = 0;
  for (const Noise& noise : all) {
    spread += std::pow(std::log(noise.scale) - mean, 2) / (count - 1);
    sampling += 0.5 / noise.scale_degrees / count;
  }
  const double real = std::max(spread * (1 + 2 * std::sqrt(2 / count)) - sampling, 0.0);
  for (Noise& noise : all) {
    const double total = real + 0.5 / noise.scale_degrees;
    const double deviation = std::log(noise.scale) - mean;
    if (deviation > kApart * std::sqrt(total)) continue;
    const double own = std::max(real / total, 1 / kMostLent);
    noise.scale = std::exp(mean + own * deviation);
    noise.scale_degrees /= own;
  }
}

}  // namespace

std::vector<Noise> FitNoise(std::span<const Residuals> all) {
  const double tails = FitTails(all);
  std::vector<Noise> noises;
  noises.reserve(all.size());
  for (const Residuals& residuals : all)
    noises.push_back(
        {FitScale(residuals, tails), std::max(residuals.degrees, 1.0) * tails / (tails + 3), tails});
  if (noises.size() >= kLeastPooled) Pool(noises);
  return noises;
}

}  // namespace hone
