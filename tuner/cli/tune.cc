#include <algorithm>

#include "runtime/build_identity.h"
#include "search_spaces/schedule_space.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/output.h"
#include "tuner/cli/progress.h"
#include "tuner/cli/tune_report.h"

#include "tuner/measure/interrupt.h"
#include "tuner/measure/supervisor.h"
#include "tuner/search/suite_tuner.h"

namespace hone {

ExitCode Tune(const CommonArguments& common, const TuneArguments& arguments) {
  const double start = Now();
  const Suite suite = ReadWorkloads(common);
  const std::optional<double> budget =
      arguments.budget ? std::optional(ParseSeconds("--budget", *arguments.budget)) : std::nullopt;
  SearchOptions search = arguments.search;
  for (std::string& schedule : search.only_schedules) schedule = ToJson(ScheduleFromJson(schedule));

  Progress progress(suite);
  SupervisorOptions limits{.worker_command = {"/proc/self/exe", "worker"},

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

  CatchInterrupts();
  const auto make_space = [&](const Workload& workload) { return MakeSpace(workload.program, target); };
  const auto report = [&](int workload, const TuneResult& result, bool done) {
    progress.Report(workload, result, done);
  };
  const std::vector<TuneResult> results =
      TuneSuite({suite, target, CompilerIdentity(), make_space, search, start, budget, arguments.job, report},
                supervisor, database);
  PrintTuneReport(suite, target, results, Now() - start, common.json);

  for (size_t i = 0; i < suite.size(); ++i) {
    if (results[i].status == Status::kFailed)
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
