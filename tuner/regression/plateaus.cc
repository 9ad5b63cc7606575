#include "tuner/regression/plateaus.h"

#include <algorithm>
#include <cmath>

#include "tuner/measure/statistics.h"

namespace hone {
namespace {

constexpr double kLeastNoise = 0.002;
// Three quarters of the differences between two Gaussian draws are within this many deviations.
constexpr double kUpperQuartile = 1.627;
constexpr size_t kLeastSize = 3;
constexpr double kOutlier = 2.5;
// Times log(points). It is four times Schwarz's, since real noise wanders.
constexpr double kPenalty = 8;
// A cut shows within this many points, or never. So the time is linear.
constexpr size_t kLookBack = 300;

// Sums from the start, in units of noise, with each point held near the median of five.
std::vector<double> ClippedSums(std::span<const double> logs, double noise) {
  const size_t width = std::min(2 * kLeastSize - 1, logs.size());
  std::vector<double> sums = {0};
  for (size_t i = 0; i < logs.size(); ++i) {
    const auto near = logs.subspan(std::min(i - std::min(i, width / 2), logs.size() - width), width);
    const double median = Median({near.begin(), near.end()});
    sums.push_back(sums.back() +
                   (std::clamp(logs[i], median - kOutlier * noise, median + kOutlier * noise) - logs[0]) /
                       noise);
  }
  return sums;
}

}  // namespace

double NeighbourNoise(std::span<const double> logs) {
  std::vector<double> steps = {0};
  for (size_t i = 1; i < logs.size(); ++i) steps.push_back(std::abs(logs[i] - logs[i - 1]));
  std::ranges::sort(steps);
  return std::max(steps[steps.size() * 3 / 4] / kUpperQuartile, kLeastNoise);
}

std::vector<Plateau> FindPlateaus(std::span<const double> logs, double noise) {
  const std::vector<double> sums = ClippedSums(logs, noise);
  const double penalty = kPenalty * std::log(static_cast<double>(logs.size()));
  // Of the best partition of each prefix: its cost, and where its last plateau begins.
  std::vector<double> costs(sums.size());
  std::vector<size_t> begins(sums.size());
  for (size_t end = 1; end < sums.size(); ++end) {
    costs[end] = INFINITY;
    const auto consider = [&](size_t begin) {
      const double sum = sums[end] - sums[begin];
      const double cost = costs[begin] + penalty - sum * sum / static_cast<double>(end - begin);
      if (cost >= costs[end]) return;
      costs[end] = cost;
      begins[end] = begin;
    };
    for (const size_t begin : {size_t{0}, begins[end - 1], begins[begins[end - 1]]}) consider(begin);
    for (size_t begin = std::max(end - std::min(end, kLookBack), kLeastSize); begin + kLeastSize <= end;
         ++begin)
      consider(begin);
  }
  std::vector<Plateau> plateaus;
  for (size_t end = logs.size(); end > 0; end = begins[end]) {
    const auto part = logs.subspan(begins[end], end - begins[end]);
    plateaus.push_back({begins[end], end, TrimmedMean({part.begin(), part.end()}).value});
  }
  std::ranges::reverse(plateaus);
  return plateaus;
}

}  // namespace hone
