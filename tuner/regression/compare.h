// Judges one program against another, with no history.
#pragma once

#include <functional>

#include "tuner/regression/verdict.h"

namespace hone {

// One run of each shows nothing of the noise between runs, so that is taken from how the benchmarks' changes
// spread.
std::vector<Finding> CompareFiles(const BenchmarkFile& base, const BenchmarkFile& head,
                                  const Thresholds& thresholds);

// Runs the base or the head afresh: these benchmarks, or with none named all.
using RunSide = std::function<BenchmarkFile(bool head, const std::vector<std::string>& names)>;

// Runs the two in turns, and goes on with the benchmarks that are undecided for as long as `has_time` says.
std::vector<Finding> CompareInTurns(const RunSide& run, const Thresholds& thresholds,
                                    const std::function<bool()>& has_time);

}  // namespace hone
