// The loop that tunes one workload: propose, measure, store, and at last confirm.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "results/database.h"
#include "tuner/measure/bench.h"
#include "tuner/search/tried_points.h"

namespace hone {

enum class Status : uint8_t {
  kImproved,    // production will now use another schedule
  kKept,        // the stored champion, or else the default, was not beaten
  kNotReached,  // time ran out before anything could be confirmed
  kFailed,
};

std::string_view Name(Status status);

struct TuneResult {
  Status status = Status::kNotReached;
  std::string message;  // why it failed, or why the champion lost its title
  int64_t trials = 0;   // in this run, with distinct object code
  int64_t failed = 0;
  double seconds = 0;
  double best_ns = 0;  // while tuning, the best estimate so far; then the champion's time; 0 if unknown
  double default_ns = 0;
  double after_pause_ns = 0;  // see Runnable
  std::string schedule;
  Work work;  // that the kernel needs
  Peaks peaks;
  std::optional<SearchCoverage> coverage;
  Profile profile;
  bool exhausted = false;  // the search converged, or has no point left
};

struct SearchOptions {
  std::string strategy = "guided";
  uint64_t seed = 0;
  int64_t max_trials = INT64_MAX;
  int compile_threads = 0;                  // 0 for every usable CPU
  std::vector<std::string> only_schedules;  // try just these, even if tried before
};

struct TuningTask {
  Context context;
  Space& space;
  SearchOptions options;
  Deadline deadline;
  std::function<Job()> job = [] { return Job(); };  // as it stands now
  std::function<void(const TuneResult&)> on_progress = [](const TuneResult&) {};
  // The search has converged when it has gained nothing for this long, and for enough trials. Infinite if it
  // is never to stop for that.
  double patience_seconds = INFINITY;
};

// A workload that cannot be tuned gives kFailed. Only the database's errors are thrown.
TuneResult TuneWorkload(const TuningTask& task, Bench& bench, Database& database);

}  // namespace hone
