#include "tuner/measure/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unsupported/Eigen/SpecialFunctions>

namespace hone {
namespace {

std::vector<double> Ratios(std::span<const double> a, std::span<const double> b) {
  std::vector<double> ratios(std::min(a.size(), b.size()));
  for (size_t i = 0; i < ratios.size(); ++i) ratios[i] = a[i] / b[i];
  return ratios;
}

}  // namespace

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double PairedRatio(std::span<const double> a, std::span<const double> b) { return Median(Ratios(a, b)); }

double StudentTail(double t, double degrees) {
  const double half = Eigen::numext::betainc(degrees / 2, 0.5, degrees / (degrees + t * t)) / 2;
  return t > 0 ? half : 1 - half;
}

double CombinedTail(std::span<const double> tails) {
  double surprise = 0;
  for (const double tail : tails) surprise -= std::log(std::max(tail, 1e-300));
  return Eigen::numext::igammac(static_cast<double>(tails.size()), surprise);
}

double Estimate::Margin(double tail) const {
  double low = 0;
  double high = 1e3;
  while (high - low > 1e-3) (StudentTail((low + high) / 2, degrees) > tail ? low : high) = (low + high) / 2;
  return high * error;
}

Estimate TrimmedMean(std::vector<double> values) {
  std::ranges::sort(values);
  const size_t count = values.size();
  const size_t cut = count / 5;
  const std::span<const double> kept = std::span(values).subspan(cut, count - 2 * cut);
  const auto kept_count = static_cast<double>(kept.size());
  const double trimmed_mean = std::accumulate(kept.begin(), kept.end(), 0.0) / kept_count;
  if (count < 2) return {trimmed_mean, INFINITY, 1};

  for (double& value : values) value = std::clamp(value, kept.front(), kept.back());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(count);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {trimmed_mean, std::sqrt(squares / (kept_count * (kept_count - 1))), kept_count - 1};
}

bool SignificantlyFaster(std::span<const double> challenger, std::span<const double> holder, double margin) {
  std::vector<double> gains = Ratios(holder, challenger);
  if (gains.empty()) return false;
  for (double& gain : gains) gain = std::log(gain);
  const Estimate gain = TrimmedMean(std::move(gains));
  return gain.value > margin && gain.Tail() < 0.01;
}

}  // namespace hone
