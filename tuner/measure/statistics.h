#pragma once

#include <algorithm>
#include <span>
#include <vector>

namespace hone {

// `values` is not empty.
double Median(std::vector<double> values);

// The median of a[i] / b[i], over the rounds that both have. Drift that they share cancels.
double PairedRatio(std::span<const double> a, std::span<const double> b);

// The chance that Student's t exceeds `t`.
double StudentTail(double t, double degrees);
// Fisher's combination of independent chances.
double CombinedTail(std::span<const double> tails);

// A value whose error follows Student's t.
struct Estimate {
  double value = 0;
  double error = 0;
  double degrees = 1;

  // The chance of so great a value if the truth were `truth`.
  double Tail(double truth = 0) const {
    return StudentTail((value - truth) / std::max(error, 1e-12), degrees);
  }
  // What the error exceeds with that chance.
  double Margin(double tail) const;
};

// With a fifth cut from each end, and Yuen's error. `values` is not empty.
Estimate TrimmedMean(std::vector<double> values);

// Whether `challenger` is faster than `holder`, sampled in the same rounds, by more than `margin` (a
// fraction), at the 1% level. It is a t-test on the trimmed mean of the log ratios, so a few disturbed
// samples neither make nor break a win.
bool SignificantlyFaster(std::span<const double> challenger, std::span<const double> holder, double margin);

}  // namespace hone
