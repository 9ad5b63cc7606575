// A Gaussian process that says which points are worth trying next.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace hone {

enum class Aim : uint8_t {
  kDescend,  // the best predicted scores
  kImprove,  // the highest expected improvement
  kExplore,  // the same, supposing that what is far from every known point is good
};

// Points lie one after another, each of `dimensions` coordinates of about -0.5 to 0.5.
class Surrogate {
 public:
  explicit Surrogate(int dimensions) : log_weights_(dimensions) {}

  // Fits `scores` (higher is better) at `known`, and returns the positions in `pool` of up to `count` points.
  // Each choice lowers the uncertainty around it, so a batch spreads out.
  std::vector<int> Choose(std::span<const float> known, std::span<const double> scores,
                          std::span<const float> pool, int count, Aim aim);

 private:
  // How much each coordinate matters. Each fit moves them a little toward the most likely.
  std::vector<float> log_weights_;
};

}  // namespace hone
