// Kernels that measure a machine's limits for one program.
#pragma once

#include <vector>

#include "codegen/lower.h"
#include "search_spaces/work/needed_work.h"

namespace hone {

struct LimitProbe {
  LoweredKernel kernel;  // it takes no arguments, and a workspace of zeros
  double amount = 0;     // of the program's operations or bytes that one run stands for
};

// Each function gives the ways that might be the fastest; the limit is the best of them.

// The program's instructions, in their types and proportions, with no wait for memory or for one another, on
// every thread of the target. None if it has no arithmetic.
std::vector<LimitProbe> ArithmeticProbes(const Target& target, const Needs& needs);

// Reads and writes in the program's proportions, over as many bytes, and so in the same level of the caches.
std::vector<LimitProbe> BandwidthProbes(const Target& target, const Needs& needs);

}  // namespace hone
