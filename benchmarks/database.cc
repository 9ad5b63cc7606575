// Lookups among many champions, and merges of many trials.
//
// hone_database FOLDER [CHAMPIONS [TRIALS]] makes its files in FOLDER.
#include "results/database.h"

#include <sys/resource.h>
#include <sys/wait.h>

#include <filesystem>
#include <random>

#include "results/transfer.h"
#include "runtime/build_identity.h"
#include "runtime/hardware.h"
#include "runtime/selection.h"
#include "search_spaces/schedule_space.h"
#include "tuner/measure/clock.h"
#include "tuner/measure/statistics.h"

namespace hone {
namespace {

using sql::Access;

constexpr int kLookups = 1000;
constexpr int kShards = 10;
constexpr int kTrialsOfAWorkload = 500;

Workload RandomShape(std::mt19937_64& random) {
  const uint64_t bits = random();
  return ParseWorkload(fmt::format("linear M={} N={} K={}", 2 + bits % 2048, 16 + (bits >> 16) % 256 * 16,
                                   16 + (bits >> 32) % 256 * 16));
}

// Every shape is of one kernel on one hardware, which is the hardest case for the nearest.
void Fill(const std::string& path, uint64_t seed, int64_t workloads, int64_t trials_of_each) {
  const Target target = HostTarget("cpu");
  Database database(path, Access::kWrite);
  std::mt19937_64 random(seed);
  database.connection().Script("PRAGMA cache_size = -500000");
  database.connection().Transaction(Access::kWrite, [&] {
    Candidate candidate;
    for (int64_t i = 0; i < workloads; ++i) {
      const Workload workload = RandomShape(random);
      const Context context{workload, target, CompilerIdentity()};
      // Only those that are looked up need schedules of their own.
      if (i < kLookups)
        candidate = Realize(*MakeSpace(workload.program, target), ChoosePreferred).value_or(Candidate());
      database.Crown(context, {.candidate = candidate,
                               .object_hash = workload.id,
                               .time_ns = 1,
                               .samples_ns = std::vector<double>(60, 1234.5)});
      if (trials_of_each > 0)
        database.Record(context, std::vector(trials_of_each,
                                             Trial{candidate, {.object_hash = workload.id, .time_ns = 1}}));
    }
  });
}

void TimeLookups(const std::string& path) {
  const Target target = HostTarget("cpu");
  const auto time = [&](const char* what, uint64_t seed,
                        const std::function<bool(const Workload&)>& look_up) {
    std::mt19937_64 random(seed);
    std::vector<double> seconds;
    int as_expected = 0;
    for (int i = 0; i < kLookups; ++i) {
      const Workload workload = RandomShape(random);
      const double start = Now();
      as_expected += look_up(workload) ? 1 : 0;
      seconds.push_back(Now() - start);
    }
    fmt::print("{}: median {:.1f} us ({} of {} as expected)\n", what, 1e6 * Median(seconds), as_expected,
               kLookups);
  };
  Database database(path, Access::kRead);
  time("open", 0,
       [&](const Workload&) { return !Database(path, Access::kRead).connection().path().empty(); });
  time("exact, the stored row", 0, [&](const Workload& workload) {
    return database.CurrentChampion({workload, target, CompilerIdentity()}).has_value();
  });
  time("exact, read and checked", 0, [&](const Workload& workload) {
    return Select({&database, 1}, workload, target).match == Match::kExact;
  });
  time("nearest, found", 1, [&](const Workload& workload) {
    return !database.NearestShapes(workload, KeyOf(workload, target), 1).empty();
  });
  time("nearest, adapted", 1, [&](const Workload& workload) {
    return Select({&database, 1}, workload, target).match == Match::kNearest;
  });
}

// In a process of its own, so that its memory can be read off.
void Measure(const std::string& what, const std::function<void()>& action) {
  std::fflush(stdout);
  const double start = Now();
  if (fork() == 0) {
    action();
    std::fflush(stdout);
    _exit(0);
  }
  int status = 0;
  rusage usage{};
  wait3(&status, 0, &usage);
  if (status != 0) Fail("{} failed", what);
  fmt::print("{}: {:.1f} s, {} MB\n", what, Now() - start, usage.ru_maxrss >> 10);
}

void Run(const std::filesystem::path& folder, int64_t champions, int64_t trials) {
  if (!std::filesystem::create_directories(folder)) Fail("{} exists already", folder.string());
  Measure(fmt::format("storing {} champions", champions),
          [&] { Fill(folder / "champions.db", 0, champions, 0); });
  Measure("timing lookups", [&] { TimeLookups(folder / "champions.db"); });
  std::vector<std::string> shards;
  for (int i = 0; i < kShards; ++i) shards.push_back(folder / fmt::format("shard{}.db", i));
  Measure(fmt::format("storing {} trials", trials), [&] {
    for (int i = 0; i < kShards; ++i)
      Fill(shards[i], i, trials / kShards / kTrialsOfAWorkload, kTrialsOfAWorkload);
  });
  Measure("merging them", [&] {
    Database merged(folder / "merged.db", Access::kWrite);
    Merge(shards, merged);
  });
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) try {
  if (argc < 2) hone::Fail("usage: hone_database FOLDER [CHAMPIONS [TRIALS]]");
  hone::Run(argv[1], argc > 2 ? std::stoll(argv[2]) : 100'000, argc > 3 ? std::stoll(argv[3]) : 1'000'000);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "hone_database: %s\n", error.what());
  return 2;
}
