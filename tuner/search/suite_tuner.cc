#include "tuner/search/suite_tuner.h"

#include <algorithm>
#include <numeric>

#include "search_spaces/arithmetic.h"
#include "tuner/measure/interrupt.h"

namespace hone {
namespace {

// Less than this finds nothing, so a thin budget reaches fewer workloads instead.
constexpr double kLeastShareSeconds = 0.4;
// A workload that cannot stop in time may take this many of its shares before it is abandoned.
constexpr double kMostShares = 4;

// How long work in progress may run past the budget.
double Grace(double budget_seconds) { return std::clamp(0.04 * budget_seconds, 0.75, 2.4); }

// The root keeps light workloads from starving: gains fall off quickly with tuning time.
double Claim(const SuiteEntry& entry) { return std::sqrt(entry.weight); }

TuneResult Untouched(const std::optional<Champion>& champion, bool job_finished) {
  if (!champion) return {};
  return {.status = job_finished ? Status::kKept : Status::kNotReached,
          .best_ns = champion->time_ns,
          .default_ns = champion->default_ns,
          .schedule = champion->candidate.schedule};
}

}  // namespace

std::vector<TuneResult> TuneSuite(const SuiteTask& task, Bench& bench, Database& database) {
  const Job before = task.job.empty() ? Job() : database.FindJob(task.job);
  const auto job_now = [&] { return Job{task.job, before.spent_seconds + Now() - task.started_at}; };
  const double end = task.started_at + task.budget_seconds.value_or(INFINITY) - before.spent_seconds;
  const auto context = [&](int i) { return Context{task.suite[i].workload, task.target, task.compiler}; };

  std::vector<TuneResult> results;
  std::vector<double> confirmed_at;
  double claims = 0;
  for (int i = 0; i < Count(task.suite); ++i) {
    const std::optional<Champion> champion = database.CurrentChampion(context(i));
    results.push_back(Untouched(champion, before.finished || (!task.job.empty() && end <= task.started_at)));
    confirmed_at.push_back(champion && champion->compiler == task.compiler ? champion->confirmed_at : 0);
    claims += Claim(task.suite[i]);
  }
  if (before.finished) return results;
  std::vector<int> order(task.suite.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int i) { return confirmed_at[i]; });

  for (const int i : order) {
    const double now = Now();
    if (Interrupted() || now >= end) break;
    Deadline deadline;
    if (task.budget_seconds) {
      const double share = std::max((end - now) * Claim(task.suite[i]) / claims, kLeastShareSeconds);
      deadline = {std::min(now + share, end),
                  std::min(now + kMostShares * share, end) + Grace(*task.budget_seconds)};
    } else if (task.options.max_trials == INT64_MAX) {
      deadline.soft = now + kDefaultSecondsPerWorkload;
    }
    claims = std::max(claims - Claim(task.suite[i]), 1e-300);
    const std::unique_ptr<Space> space = task.make_space(task.suite[i].workload);
    const auto report = [&](const TuneResult& result) { task.on_progress(i, result, false); };
    report({});
    results[i] = TuneWorkload({context(i), *space, task.options, deadline, job_now, report}, bench, database);
    task.on_progress(i, results[i], true);
  }
  Job job = job_now();
  job.finished = !Interrupted();
  database.SaveJob(job);
  return results;
}

}  // namespace hone
