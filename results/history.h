// Recorded benchmark runs, and the changes that their owners have accepted.
#pragma once

#include <set>
#include <span>

#include "results/benchmark_file.h"
#include "results/database.h"

namespace hone {

// A run's place in a branch: the time of its commit, then that of its recording.
using RunOrder = std::pair<double, double>;

struct RecordedRun {
  std::string commit;
  RunOrder order;
  std::string program;  // empty if it is not known
};

struct Series {
  // The oldest first.
  std::vector<int> runs;  // positions in History::runs
  std::vector<double> times_ns;
  std::vector<const std::string*> labels;
  // BenchmarkResult::divisor of each point as it was recorded; 0 where that is not known.
  std::vector<int64_t> divisors;
  // The latest known one, to which all the times are converted; else 0.
  int64_t divisor = 0;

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
  // Names that two programs have. Each program's is a series of its own.
  std::set<std::string> shared;

  std::string SeriesName(const std::string& benchmark, const std::string& program) const {
    return shared.contains(benchmark) && !program.empty() ? TaggedName(benchmark, program) : benchmark;
  }
};

// `times_ns` has the benchmarks that did not fail. The same file and commit are stored once.
void AddRun(Database& database, const std::string& branch, const RecordedRun& run, const BenchmarkFile& file,
            const std::map<std::string, double>& times_ns);

std::vector<Machine> RecordedMachines(Database& database, const std::string& branch);

// The runs of the latest `most_commits`, on the machines that match. `current` are files that are to be
// judged against it, which may show that a name is shared.
History ReadHistory(Database& database, const std::string& branch, const Machine& machine,
                    int64_t most_commits, std::span<const BenchmarkFile> current = {});

// The names that two of the files' programs have.
std::set<std::string> SharedNames(std::span<const BenchmarkFile> files);

// Starts the benchmark's baseline at `since`.
void AddAcceptance(Database& database, const std::string& branch, const Machine& machine,
                   const std::string& benchmark, RunOrder since, const std::string& reason);

}  // namespace hone
