#include "tuner/search/suite_tuner.h"

#include <algorithm>
#include <numeric>

#include "search_spaces/arithmetic.h"
#include "search_spaces/work/needed_work.h"
#include "tuner/measure/interrupt.h"
#include "tuner/search/speed.h"

namespace hone {
namespace {

// Less than this finds nothing, so a thin budget reaches fewer workloads instead.
constexpr double kLeastShareSeconds = 0.4;
// A workload that cannot stop in time may take this many of its shares before it is abandoned.
constexpr double kMostShares = 4;

// How long work in progress may run past the budget.
double Grace(double budget_seconds) { return std::clamp(0.04 * budget_seconds, 0.75, 2.4); }

// The first turns take this share of a budget, but each at least enough for a reference, a few batches and a
// final. A budget that has no more than that is spent in them.
constexpr double kFirstTurnsShare = 0.25;
constexpr double kLeastFirstTurnSeconds = 0.8;
// A later turn is worth taking if it is this long.
constexpr double kLeastTurnSeconds = 1;
// A search converges only once it has gained nothing for this share of an even part of the budget.
constexpr double kPatienceShare = 0.5;

// What more tuning might save. Limits are measured roughly, and no schedule comes near some of them.
double Stake(const SuiteEntry& entry, const TuneResult& result) {
  const double share = SpeedOf(result.work, result.best_ns, result.peaks).share;
  return entry.weight * result.best_ns * std::clamp(1 - share, 0.03, 0.5);
}

// The result of all of a workload's turns. One that crowned nothing leaves the earlier champion.
TuneResult Combined(const TuneResult& before, const TuneResult& turn) {
  TuneResult result = turn.status == Status::kNotReached ? before : turn;
  if (before.status == Status::kImproved && turn.status == Status::kKept) result.status = Status::kImproved;
  if (result.message.empty()) result.message = before.message;
  result.work = turn.work;
  result.coverage = turn.coverage;
  result.trials = before.trials + turn.trials;
  result.failed = before.failed + turn.failed;
  result.seconds = before.seconds + turn.seconds;
  (result.profile = before.profile) += turn.profile;
  return result;
}

TuneResult Untouched(const Workload& workload, const std::optional<Champion>& champion, bool job_finished) {
  if (!champion) return {};
  return {.status = job_finished ? Status::kKept : Status::kNotReached,
          .best_ns = champion->time_ns,
          .default_ns = champion->default_ns,
          .schedule = champion->candidate.schedule,
          .work = NeededWork(workload.program)};
}

// Workloads in the order of their turns, each after its claim on the time.
using Claims = std::vector<std::pair<double, int>>;

double Total(const Claims& claims) {
  return std::accumulate(claims.begin(), claims.end(), 0.0,
                         [](double sum, const auto& claim) { return sum + claim.first; });
}

class SuiteTuner {
 public:
  SuiteTuner(const SuiteTask& task, Bench& bench, Database& database)
      : task_(task),
        bench_(bench),
        database_(database),
        before_(task.job.empty() ? Job() : database.FindJob(task.job)),
        seconds_(task.budget_seconds.value_or(INFINITY) - before_.spent_seconds),
        end_(task.started_at + seconds_) {}

  std::vector<TuneResult> Run() && {
    std::vector<double> confirmed_at;
    for (int i = 0; i < Count(task_.suite); ++i) {
      const std::optional<Champion> champion = database_.CurrentChampion(ContextOf(i));
      results_.push_back(Untouched(task_.suite[i].workload, champion,
                                   before_.finished || (!task_.job.empty() && seconds_ <= 0)));
      confirmed_at.push_back(champion && champion->compiler == task_.compiler ? champion->confirmed_at : 0);
    }
    if (before_.finished) return std::move(results_);
    std::vector<int> order(task_.suite.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int i) { return confirmed_at[i]; });

    const double first_turns = std::max(kFirstTurnsShare * seconds_, kLeastFirstTurnSeconds * Count(order));
    const bool goes_on = order.size() > 1 && !CountsTrials() && first_turns < seconds_ / 1.5;
    // Until times are known, the root keeps light workloads from starving.
    Claims claims;
    for (const int i : order) claims.emplace_back(goes_on ? 1 : std::sqrt(task_.suite[i].weight), i);
    TakeTurns(claims, goes_on ? task_.started_at + first_turns : end_);
    while (goes_on && TakeLaterTurns()) {
    }
    Job job = JobNow();
    job.finished = !Interrupted();
    database_.SaveJob(job);
    return std::move(results_);
  }

 private:
  Context ContextOf(int i) const { return {task_.suite[i].workload, task_.target, task_.compiler}; }
  Job JobNow() const { return {task_.job, before_.spent_seconds + Now() - task_.started_at}; }
  bool CountsTrials() const {
    return task_.options.max_trials != INT64_MAX || !task_.options.only_schedules.empty();
  }

  // The smallest stakes come first, so that what they leave unused goes to the largest. False if none is
  // left.
  bool TakeLaterTurns() {
    Claims open;
    double greatest = 1;
    for (int i = 0; i < Count(results_); ++i) {
      if (results_[i].exhausted || results_[i].status == Status::kFailed) continue;
      greatest = std::max(greatest, open.emplace_back(Stake(task_.suite[i], results_[i]), i).first);
    }
    // One that was not reached has no time yet.
    for (auto& [stake, i] : open) stake = stake > 0 ? stake : greatest;
    std::ranges::sort(open);
    auto first = open.begin();
    for (double total = Total(open);
         first != open.end() && (end_ - Now()) * first->first < kLeastTurnSeconds * total; ++first)
      total -= first->first;
    open.erase(open.begin(), first);
    TakeTurns(open, end_);
    return !open.empty() && !Interrupted();
  }

  // Shares the time until `until` by the workloads' claims.
  void TakeTurns(const Claims& turns, double until) {
    double claims = Total(turns);
    for (const auto& [claim, i] : turns) {
      const double now = Now();
      if (Interrupted() || now >= end_) return;
      Deadline deadline;
      if (task_.budget_seconds) {
        const double share = std::max((until - now) * claim / claims, kLeastShareSeconds);
        const double most = kMostShares * std::max(share, seconds_ / Count(task_.suite));
        deadline = {std::min(now + share, end_), std::min(now + most, end_) + Grace(*task_.budget_seconds)};
      } else if (!CountsTrials()) {
        deadline = {.soft = now + kMostSecondsPerWorkload, .pauses_for_others = true};
      }
      claims = std::max(claims - claim, 1e-300);
      TakeTurn(i, deadline);
    }
  }

  void TakeTurn(int i, Deadline deadline) {
    const std::unique_ptr<Space> space = task_.make_space(task_.suite[i].workload);
    const auto report = [&](const TuneResult& result) { task_.on_progress(i, result, false); };
    double patience_seconds = task_.budget_seconds ? kPatienceShare * seconds_ / Count(task_.suite) : 0;
    if (CountsTrials()) patience_seconds = INFINITY;
    report({});
    const TuneResult turn = TuneWorkload({ContextOf(i), *space, task_.options, deadline,
                                          [this] { return JobNow(); }, report, patience_seconds},
                                         bench_, database_);
    results_[i] = Combined(results_[i], turn);
    task_.on_progress(i, turn, true);
  }

  const SuiteTask& task_;
  Bench& bench_;
  Database& database_;
  const Job before_;
  const double seconds_;  // what is left of the budget for this attempt
  const double end_;
  std::vector<TuneResult> results_;
};

}  // namespace

std::vector<TuneResult> TuneSuite(const SuiteTask& task, Bench& bench, Database& database) {
  return SuiteTuner(task, bench, database).Run();
}

}  // namespace hone
