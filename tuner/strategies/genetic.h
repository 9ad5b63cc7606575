#pragma once

#include "tuner/strategies/strategy.h"

namespace hone {

// A baseline: each child mixes the knobs of two of the twenty fastest points so far, and a few mutate.
std::unique_ptr<Strategy> MakeGeneticStrategy(Space& space, uint64_t seed);

}  // namespace hone
