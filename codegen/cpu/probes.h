// Kernels that measure a machine's limits.
#pragma once

#include "codegen/lower.h"

namespace hone {

struct Probe {
  LoweredKernel kernel;  // it takes no arguments, and a workspace of zeros
  double amount = 0;     // operations or bytes in one run
};

// Independent chains, on every thread of the target, of the instructions that the program's largest stage
// could best use: dot products, multiply-adds, or those beside as many additions.
Probe ArithmeticProbe(const Target& target, const Program& program);

// Reads about `bytes`, shared among the target's threads.
Probe BandwidthProbe(const Target& target, int64_t bytes);

}  // namespace hone
