#pragma once

#include <span>
#include <vector>

namespace hone {

// `values` is not empty.
double Median(std::vector<double> values);

// The median of a[i] / b[i], over the rounds that both have. Drift that they share cancels.
double PairedRatio(std::span<const double> a, std::span<const double> b);

// Whether `challenger` is faster than `holder`, sampled in the same rounds, by more than `margin` (a
// fraction), at the 1% level. It is a t-test on the trimmed mean of the log ratios, so a few disturbed
// samples neither make nor break a win.
bool SignificantlyFaster(std::span<const double> challenger, std::span<const double> holder, double margin);

}  // namespace hone
