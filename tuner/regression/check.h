// Judges a run against its history.
#pragma once

#include "results/history.h"
#include "tuner/regression/verdict.h"

namespace hone {

// How many of a machine's latest commits make the baseline.
inline constexpr int64_t kBaselineCommits = 200;
inline constexpr size_t kMostReruns = 3;

// Judges every benchmark of every file. One that an earlier file of its program has is a re-run, and there
// are no suspects once they have had kMostReruns.
std::vector<Finding> CheckAgainst(const History& history, std::span<const BenchmarkFile> files,
                                  const Thresholds& thresholds);

}  // namespace hone
