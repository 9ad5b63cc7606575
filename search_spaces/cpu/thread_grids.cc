#include "search_spaces/cpu/thread_grids.h"

#include <algorithm>
#include <map>

#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

constexpr size_t kMostGrids = 4;
constexpr size_t kMostConsidered = 2000;
// Bringing an element into a core's cache costs about as much as this many points of work.
constexpr double kPointsPerElement = 8;

// Every way to write `parts` as a product over the axes from `axis` on.
void Factor(const Stage& stage, const std::vector<int64_t>& grains, int axis, int64_t parts,
            std::vector<int64_t>& sizes, std::vector<std::vector<int64_t>>& grids) {
  if (axis == stage.spatial || grids.size() > kMostConsidered) {
    if (parts == 1) grids.push_back(sizes);
    return;
  }
  const int64_t extent = stage.axes[axis].extent;
  const int64_t steps = CeilDiv(extent, grains[axis]);
  for (int64_t here = std::min(parts, steps); here >= 1; --here) {
    if (parts % here != 0) continue;
    sizes[axis] = std::min(extent, CeilDiv(steps, here) * grains[axis]);
    Factor(stage, grains, axis + 1, parts / here, sizes, grids);
  }
  sizes[axis] = extent;
}

// The time of the busiest thread, in points.
double Busiest(const Stage& stage, const AccessPattern& pattern, const std::vector<int64_t>& sizes,
               int threads) {
  int64_t tiles = 1;
  double points = 1;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    tiles *= CeilDiv(stage.axes[axis].extent, sizes[axis]);
    points *= static_cast<double>(sizes[axis]);
  }
  for (const Access& access : pattern.accesses) {
    double elements = 1;
    double run = 1e9;  // consecutive elements: short runs waste prefetches and share cache lines
    for (int axis = 0; axis < Count(sizes); ++axis) {
      if (!access.Uses(axis)) continue;
      elements *= static_cast<double>(sizes[axis]);
      if (sizes[axis] < stage.axes[axis].extent && access.strides[axis] != Access::kIrregular) {
        run = std::min(
            run, static_cast<double>(sizes[axis]) * std::abs(static_cast<double>(access.strides[axis])));
      }
    }
    // An operand that runs along the last spatial axis is usually packed by each thread that reads it.
    const bool packed = access.operand >= 0 && !access.constant && access.Uses(stage.spatial - 1);
    points += elements * kPointsPerElement * (packed ? 2 : 1) * (1 + 32 / std::max(run, 1.0));
  }
  return points * static_cast<double>(CeilDiv(tiles, threads));
}

}  // namespace

std::vector<std::vector<int64_t>> ListThreadGrids(const Stage& stage, const AccessPattern& pattern,
                                                  const std::vector<int64_t>& grains, int threads) {
  const std::vector<int64_t> whole = stage.Extents();
  std::vector<std::vector<int64_t>> grids;
  std::vector<int64_t> sizes = whole;
  Factor(stage, grains, 0, threads, sizes, grids);

  // Extents may share no factor with the thread count. Many small tiles then balance better.
  int64_t wanted = int64_t{8} * threads;
  for (int axis = 0; axis < stage.spatial && wanted > 1; ++axis) {
    const int64_t steps = CeilDiv(whole[axis], grains[axis]);
    sizes[axis] = std::min(whole[axis], CeilDiv(steps, wanted) * grains[axis]);
    wanted = CeilDiv(wanted, steps);
  }
  if (std::ranges::count(grids, sizes) == 0) grids.push_back(sizes);
  std::erase(grids, whole);

  std::multimap<double, std::vector<int64_t>> ranked;
  for (std::vector<int64_t>& grid : grids) {
    const double time = Busiest(stage, pattern, grid, threads);
    ranked.emplace(time, std::move(grid));
  }
  grids.clear();
  for (const auto& [time, grid] : ranked) {
    if (grids.size() < kMostGrids && time <= 1.5 * ranked.begin()->first) grids.push_back(grid);
  }
  return grids;
}

}  // namespace hone
