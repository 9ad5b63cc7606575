// Inputs that repeat along an axis give outputs that repeat along it, unless the axis is reduced over, used
// as a value or padded. So a large workload's reference is that of a much smaller one.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "search_spaces/program.h"

namespace hone {

struct Folding {
  Program program;  // with each repeating axis cut to about one period
  // For each dimension of each tensor; its extent where it does not repeat.
  std::vector<std::vector<int64_t>> periods;
};

// A period is a prime, and no less than the root of its axis. Each `variant` has other primes, so no
// misplaced element is hidden from two of them. Small programs are left whole.
Folding Fold(const Program& program, int variant);

// Cuts a row-major tensor into runs that are consecutive in one period of it too. `visit` gets a run's place
// in each, and is called on all of TBB's threads.
using RunVisitor = std::function<void(int64_t in_whole, int64_t in_period, int64_t length)>;
void ForEachRun(std::span<const int64_t> shape, std::span<const int64_t> periods, const RunVisitor& visit);

}  // namespace hone
