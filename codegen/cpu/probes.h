// Kernels that measure a machine's limits.
#pragma once

#include "codegen/lower.h"

namespace hone {

struct Probe {
  LoweredKernel kernel;  // it takes no arguments, and a workspace of zeros
  double amount = 0;     // operations or bytes in one run
};

// Independent multiply-adds in `type`, on every thread of the target.
Probe ArithmeticProbe(const Target& target, ScalarType type);

// Reads about `bytes`, shared among the target's threads.
Probe BandwidthProbe(const Target& target, int64_t bytes);

}  // namespace hone
