// The noise between runs: each benchmark has its own scale, and all share the weight of the tails.
#pragma once

#include <span>
#include <vector>

namespace hone {

// Log times, less the levels of their plateaus.
struct Residuals {
  std::vector<double> values;
  double degrees = 0;  // their number, less that of the levels
  double rough_scale = 0;
};

struct Noise {
  double scale = 0;
  double scale_degrees = 0;  // how well that is known
  double tails = 0;          // the degrees of its Student's t; very many for a Gaussian
};

// The tails are the heaviest that the residuals do not rule out. Scales are drawn together as far as they
// look alike.
std::vector<Noise> FitNoise(std::span<const Residuals> all);

}  // namespace hone
