#include "tuner/regression/changes.h"

#include <algorithm>
#include <cmath>

#include "tuner/regression/verdict.h"

namespace hone {
namespace {

// A step is measured near it, so that a slow drift on either side does not count.
constexpr size_t kNearPoints = 24;
constexpr double kClearStep = 4;

}  // namespace

std::vector<double> LogTimes(const Series& series) {
  std::vector<double> logs = series.times_ns;
  for (double& value : logs) value = std::log(value);
  return logs;
}

std::vector<Change> FindChanges(const Series& series, double threshold) {
  const std::vector<double> logs = LogTimes(series);
  const std::vector<Plateau> plateaus = FindPlateaus(logs, NeighbourNoise(logs));
  const auto median = [&](size_t begin, size_t count) {
    const auto times = std::span(series.times_ns).subspan(begin, count);
    return Median({times.begin(), times.end()});
  };
  std::vector<Change> changes;
  for (size_t i = 1; i < plateaus.size(); ++i) {
    const size_t point = plateaus[i].begin;
    const size_t earlier = std::min(plateaus[i - 1].size(), kNearPoints);
    Change change{point, median(point - earlier, earlier),
                  median(point, std::min(plateaus[i].size(), kNearPoints)),
                  CauseOfChange(*series.labels[point - 1], *series.labels[point])};
    if (std::abs(std::log(change.after_ns / change.before_ns)) >= threshold)
      changes.push_back(std::move(change));
  }
  return changes;
}

size_t PointToAccept(const Series& series, double threshold) {
  const std::vector<double> logs = LogTimes(series);
  const double noise = NeighbourNoise(logs);
  const std::vector<Plateau> plateaus = FindPlateaus(std::span(logs).subspan(series.accepted), noise);
  size_t point = logs.size();
  if (plateaus.empty()) return point;
  while (point > series.accepted &&
         std::abs(logs[point - 1] - plateaus.back().level) > std::max(threshold, kClearStep * noise))
    --point;
  if (point < logs.size()) return point;
  const auto differs = [&](const Plateau& plateau) {
    return std::abs(plateau.level - plateaus.back().level) >= threshold;
  };
  const auto before = std::find_if(plateaus.rbegin(), plateaus.rend(), differs);
  return before == plateaus.rend() ? point : series.accepted + before->end;
}

}  // namespace hone
