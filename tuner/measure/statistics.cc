#include "tuner/measure/statistics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace hone {
namespace {

std::vector<double> Ratios(std::span<const double> a, std::span<const double> b) {
  std::vector<double> ratios(std::min(a.size(), b.size()));
  for (size_t i = 0; i < ratios.size(); ++i) ratios[i] = a[i] / b[i];
  return ratios;
}

// The 99th percentile of Student's t.
double CriticalValue(size_t degrees) {
  constexpr auto kFew = std::to_array({31.82, 6.965, 4.541, 3.747, 3.365, 3.143, 2.998});
  if (degrees <= kFew.size()) return kFew[degrees - 1];
  const auto n = static_cast<double>(degrees);
  return 2.326 + 3.73 / n + 6.7 / (n * n);
}

}  // namespace

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double PairedRatio(std::span<const double> a, std::span<const double> b) { return Median(Ratios(a, b)); }

bool SignificantlyFaster(std::span<const double> challenger, std::span<const double> holder, double margin) {
  std::vector<double> gains = Ratios(holder, challenger);
  const size_t count = gains.size();
  if (count < 2) return false;
  for (double& gain : gains) gain = std::log(gain);
  std::ranges::sort(gains);

  const size_t cut = count / 5;
  const std::span<const double> kept = std::span(gains).subspan(cut, count - 2 * cut);
  const auto kept_count = static_cast<double>(kept.size());
  const double trimmed_mean = std::accumulate(kept.begin(), kept.end(), 0.0) / kept_count;
  for (double& gain : gains) gain = std::clamp(gain, kept.front(), kept.back());
  const double mean = std::accumulate(gains.begin(), gains.end(), 0.0) / static_cast<double>(count);
  double squares = 0;
  for (const double gain : gains) squares += (gain - mean) * (gain - mean);
  const double standard_error = std::sqrt(squares / (kept_count * (kept_count - 1)));
  return trimmed_mean > margin && trimmed_mean > CriticalValue(kept.size() - 1) * standard_error;
}

}  // namespace hone
