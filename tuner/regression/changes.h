// Where a benchmark's recorded times changed.
#pragma once

#include "results/history.h"
#include "tuner/regression/plateaus.h"

namespace hone {

// How many of a machine's latest commits are searched for changes.
inline constexpr int64_t kHistoryCommits = 5000;

std::vector<double> LogTimes(const Series& series);

struct Change {
  size_t point = 0;  // the first after it
  double before_ns = 0;
  double after_ns = 0;
  std::string cause;
};

// Those of at least `threshold`, in log time. The oldest first.
std::vector<Change> FindChanges(const Series& series, double threshold);

// Where the latest change since the last accepted one starts, even if it has only a point or two; else the
// series' end.
size_t PointToAccept(const Series& series, double threshold);

}  // namespace hone
