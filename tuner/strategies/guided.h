#pragma once

#include "tuner/strategies/strategy.h"

namespace hone {

// Starts at the space's preferred point and around it. From then on a Gaussian process picks among
// small changes to the best points so far, and some random points.
std::unique_ptr<Strategy> MakeGuidedStrategy(Space& space, uint64_t seed);

}  // namespace hone
