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

// The degrees of the Student's t with the heaviest tails that the residuals do not rule out. Very many for a
// Gaussian.
double FitTails(std::span<const Residuals> all);

// The likeliest scale of such a t.
double FitScale(const Residuals& residuals, double tails);

}  // namespace hone
