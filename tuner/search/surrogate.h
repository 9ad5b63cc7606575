// A Gaussian process that says which points are worth trying next.
#pragma once

#include <span>
#include <vector>

namespace hone {

// Points, one after another, each of `dimensions` coordinates.
struct PointSet {
  std::span<const float> coordinates;
  int dimensions = 0;
};

// Fits `scores` (higher is better) at `known`, and returns the positions in `pool` of up to `count`
// points with the highest expected improvement. Each choice lowers the uncertainty around it, so a
// batch spreads out.
std::vector<int> ChooseByExpectedImprovement(PointSet known, std::span<const double> scores, PointSet pool,
                                             int count);

}  // namespace hone
