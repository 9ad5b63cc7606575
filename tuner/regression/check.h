// Judges a run against its history.
#pragma once

#include "results/history.h"
#include "tuner/regression/verdict.h"

namespace hone {

// How many of a machine's latest runs make the baseline.
inline constexpr int64_t kBaselineRuns = 200;
inline constexpr size_t kMostReruns = 3;

// `files` is the run, then any re-runs of its suspects. There are no suspects once they have had kMostReruns.
std::vector<Finding> CheckAgainst(const History& history, std::span<const BenchmarkFile> files,
                                  const Thresholds& thresholds);

}  // namespace hone
