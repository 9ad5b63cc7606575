// The levels of a series of log times.
#pragma once

#include <span>
#include <vector>

namespace hone {

struct Plateau {
  size_t begin = 0;
  size_t end = 0;
  double level = 0;

  size_t size() const { return end - begin; }
};

// The noise between neighbouring runs, as a Gaussian's deviation. Steps and outliers hardly move it.
double NeighbourNoise(std::span<const double> logs);

// The best partition into runs of at least three points, by least squares with a penalty for each cut. One or
// two points that stray together are outliers.
std::vector<Plateau> FindPlateaus(std::span<const double> logs, double noise);

}  // namespace hone
