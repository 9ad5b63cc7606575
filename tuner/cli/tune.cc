#include <algorithm>

#include "results/transfer.h"
#include "runtime/build_identity.h"
#include "search_spaces/input_limits.h"
#include "search_spaces/schedule_space.h"
#include "search_spaces/text.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/output.h"
#include "tuner/cli/progress.h"
#include "tuner/cli/tune_report.h"

#include "search_spaces/problem/problem.h"
#include "tuner/measure/interrupt.h"
#include "tuner/measure/supervisor.h"
#include "tuner/search/suite_tuner.h"

namespace hone {
namespace {

// Shards count from 0.
Shard ParseShard(const std::string& text, const Suite& suite) {
  const std::vector<std::string> parts = Split(text, '/');
  const Shard shard{SuiteIdentity(suite), "", ParseInteger(parts.back()).value_or(0),
                    ParseInteger(parts[0]).value_or(-1)};
  if (parts.size() != 2 || shard.number < 0 || shard.number >= shard.count || shard.count > kMaxShards)
    Fail("--shard {}: expected I/N, with I from 0 to N-1 and N at most {}", text, kMaxShards);
  return shard;
}

// The bases' champions and marks hold here too, so a new champion must beat theirs.
void CopyFromBases(std::vector<Database> bases, const Suite& suite, const Target& target,
                   Database& database) {
  std::set<Key> keys;
  for (const SuiteEntry& entry : suite) keys.insert(KeyOf(entry.workload, target));
  for (Database& base : bases) CopyEntries(base, keys, database);
}

}  // namespace

ExitCode Tune(const CommonArguments& common, const TuneArguments& arguments) {
  const double start = Now();
  const bool revalidates_all = arguments.revalidates && common.workload.empty();
  if (common.workload.empty() && (!revalidates_all || !arguments.shard.empty()))
    Fail("tune needs a workload or a suite");
  Suite suite = revalidates_all ? Suite() : ReadWorkloads(common);
  std::optional<Shard> shard;
  std::string job = arguments.job;
  if (!arguments.shard.empty()) {
    shard = ParseShard(arguments.shard, suite);
    suite = ShardOf(suite, shard->number, shard->count);
    // Shards may share a database, but not a budget.
    if (!job.empty()) job += fmt::format(" {}/{}", shard->number, shard->count);
  }
  std::vector<Database> bases = OpenBases(common);
  std::optional<double> budget =
      arguments.budget ? std::optional(ParseSeconds("--budget", *arguments.budget)) : std::nullopt;
  SearchOptions search = arguments.search;
  for (std::string& schedule : search.only_schedules)
    schedule = suite.empty() ? schedule : NormalSchedule(suite[0].workload, schedule);
  if (!arguments.t4.empty() && suite.size() != 1) Fail("--t4 holds the results of one workload");
  CheckOutputIfGiven(arguments.t4);
  if (suite.size() == 1 && suite[0].workload.problem && !budget && search.max_trials == INT64_MAX) {
    const Problem& problem = *suite[0].workload.problem;
    if (problem.budget_seconds > 0) budget = problem.budget_seconds;
    if (problem.budget_trials > 0) search.max_trials = problem.budget_trials;
  }

  Progress progress(suite);
  SupervisorOptions limits{.worker_command = {"/proc/self/exe", "worker"},
                           .libraries = LibraryPaths(common),
                           .memory_limit_bytes = arguments.memory_limit_mib << 20,
                           .on_waiting = [&] { progress.Waiting(); }};
  if (arguments.timeout)
    limits.compile_timeout_seconds = limits.run_timeout_seconds =
        ParseSeconds("--timeout", *arguments.timeout);
  Supervisor supervisor(std::move(limits));
  const Target target = supervisor.ResolveAndLock(common.target);
  if (target.threads > target.hardware.usable_cpus) {
    fmt::print(
        stderr,
        "hone: the target has {} threads but only {} CPUs are usable here, so threaded times will be poor\n",
        target.threads, target.hardware.usable_cpus);
  }
  Database database(DatabasePath(common), sql::Access::kWrite);

  const Key own = KeyOf({}, target);
  if (revalidates_all) suite = StoredWorkloads(database, own);
  CopyFromBases(std::move(bases), suite, target, database);
  if (shard) database.AddShard({shard->suite, own.hardware, shard->count, shard->number});
  if (arguments.revalidates) {
    search.max_trials = 0;
    std::erase_if(suite, [&](const SuiteEntry& entry) {
      const std::optional<Champion> champion =
          database.CurrentChampion({entry.workload, target, CompilerIdentity()});
      return !champion || champion->compiler == CompilerIdentity();
    });
  }

  CatchInterrupts();
  const auto make_space = [&](const Workload& workload) { return MakeSpace(workload, target); };
  const auto report = [&](int workload, const TuneResult& result, bool done) {
    progress.Report(workload, result, done);
  };
  const std::vector<TuneResult> results =
      TuneSuite({suite, target, CompilerIdentity(), make_space, search, start, budget, job, report},
                supervisor, database);
  PrintTuneReport(suite, target, results, Now() - start, common.json);
  if (!arguments.t4.empty() && !suite.empty())
    WriteT4(arguments.t4, database.Trials({suite[0].workload, target, CompilerIdentity()}));

  for (size_t i = 0; i < suite.size(); ++i) {
    if (!results[i].message.empty())
      fmt::print(stderr, "hone: {}\n", Printable(suite[i].workload.spec.text + ": " + results[i].message));
  }
  if (Interrupted()) fmt::print(stderr, "hone: interrupted; the trials so far are stored\n");
  return ExitCodeOf(results);
}

ExitCode ExitCodeOf(const std::vector<TuneResult>& results) {
  const auto any = [&](Status status) {
    return std::ranges::count(results, status, &TuneResult::status) > 0;
  };
  if (any(Status::kFailed)) return kError;
  return any(Status::kNotReached) || Interrupted() ? kInconclusive : kDone;
}

}  // namespace hone
