// Recorded benchmark runs, and the changes that their owners have accepted.
#pragma once

#include <set>

#include "results/benchmark_file.h"
#include "results/database.h"

namespace hone {

// A run's place in a branch: the time of its commit, then that of its recording.
using RunOrder = std::pair<double, double>;

struct RecordedRun {
  std::string commit;
  RunOrder order;
};

struct Series {
  // The oldest first.
  std::vector<int> runs;  // positions in History::runs
  std::vector<double> times_ns;
  std::vector<const std::string*> labels;

  size_t accepted = 0;  // the baseline starts at this point; at the end, it awaits the next run
  std::string reason;
};

// Of one branch and machine.
struct History {
  History() = default;
  History(History&&) = default;
  History& operator=(History&&) = default;

  Machine machine;
  std::vector<RecordedRun> runs;
  std::map<std::string, Series, std::less<>> series;
  std::set<std::string> labels;  // what the series point to
};

// `times_ns` has the benchmarks that did not fail. The same file and commit are stored once.
void AddRun(Database& database, const std::string& branch, const RecordedRun& run, const BenchmarkFile& file,
            const std::map<std::string, double>& times_ns);

std::vector<Machine> RecordedMachines(Database& database, const std::string& branch);

// The latest `most_runs`, of the machines that match.
History ReadHistory(Database& database, const std::string& branch, const Machine& machine, int64_t most_runs);

// Starts the benchmark's baseline at `since`.
void AddAcceptance(Database& database, const std::string& branch, const Machine& machine,
                   const std::string& benchmark, RunOrder since, const std::string& reason);

}  // namespace hone
