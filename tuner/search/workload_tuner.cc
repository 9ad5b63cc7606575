#include "tuner/search/workload_tuner.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "search_spaces/arithmetic.h"
#include "tuner/measure/interrupt.h"
#include "tuner/measure/statistics.h"
#include "tuner/search/ledger.h"
#include "tuner/search/speed.h"
#include "tuner/strategies/strategy.h"

namespace hone {
namespace {

// A batch is the unit of storing, of learning and of taking turns, so it is kept short.
constexpr double kBatchSeconds = 0.4;
constexpr int kLeastBatch = 4;
constexpr double kBatchConstantBytes = 256 << 20;
constexpr size_t kWarmStarts = 2;
constexpr size_t kFinalists = 8;
// The final takes about this many runs of the kernel, within these shares of the workload's time.
constexpr double kFinalRuns = 130;
constexpr double kLargestFinalShare = 0.3;
constexpr double kDescentShare = 0.15;

// A search has converged after this many trials with no such gain, or as many as led to the last gain. At the
// machine's limit a quarter of that does.
constexpr int64_t kPatienceTrials = 150;
constexpr double kLeastGain = 1.01;
constexpr double kShareAtLimit = 0.95;

class WorkloadTuner {
 public:
  WorkloadTuner(const TuningTask& task, Bench& bench, Database& database)
      : task_(task),
        options_(task.options),
        bench_(bench),
        database_(database),
        threads_(options_.compile_threads > 0 ? options_.compile_threads
                                              : task.context.target.hardware.usable_cpus),
        champion_(database.CurrentChampion(task.context)) {
    // No other schedule could be used.
    if (champion_ && champion_->pinned) trials_left_ = 0;
    result_.exhausted = trials_left_ == 0;
  }

  TuneResult Run() && {
    try {
      Resume();
      if (OpenBench()) {
        Search();
        Confirm();
      }
    } catch (const sql::Error&) {
      throw;
    } catch (const Error& error) {
      result_.status = Status::kFailed;
      result_.message = error.what();
    }
    if (result_.status == Status::kFailed || result_.status == Status::kNotReached) {
      result_.best_ns = champion_ ? champion_->time_ns : 0;
      result_.default_ns = champion_ ? champion_->default_ns : 0;
      result_.schedule = champion_ ? champion_->candidate.schedule : "";
    }
    result_.seconds = Now() - start_;
    return std::move(result_);
  }

 private:
  void Resume() {
    strategy_ = MakeStrategy(options_.strategy, task_.space, options_.seed);
    default_ = Realize(task_.space, ChoosePreferred);
    const std::string job = task_.job().name;
    std::vector<Trial> earlier =
        options_.only_schedules.empty() ? database_.Trials(task_.context) : std::vector<Trial>();
    // If none of a user's configurations ever passed, a data file may have been at fault.
    if (task_.context.workload.problem && std::ranges::none_of(earlier, [](const Trial& trial) {
          return trial.measurement.outcome == Outcome::kMeasured;
        }))
      earlier.clear();
    for (const Trial& trial : earlier) {
      ledger_.Add(trial);
      if (!job.empty() && trial.job == job && trial.measurement.outcome != Outcome::kDuplicate)
        --trials_left_;
    }
    const Key key = KeyOf(task_.context.workload, task_.context.target);
    const Standing standing(database_.Marks(key));
    for (const Mark& ban : standing.bans()) ledger_.Ban(ban.schedule);
    for (const Champion& past :
         standing.bans().empty() ? std::vector<Champion>() : database_.ChampionHistory(key)) {
      if (standing.Bans(past.candidate.schedule)) ledger_.Ban(past.candidate.schedule, past.object_hash);
    }
    for (const Trial& trial : earlier)
      strategy_->Observe(trial.candidate.point, ledger_.TimeOf(trial.candidate.schedule));
    if (const std::vector<Trial> fastest = ledger_.Fastest(1); !fastest.empty()) anchor_ = fastest[0];

    queue_ = ledger_.Retries();
    if (earlier.empty() && options_.only_schedules.empty() && options_.strategy == StrategyNames()[0]) {
      std::vector<Key> alike = database_.NearestShapes(task_.context.workload, key, kWarmStarts);
      const std::vector<Key> elsewhere = database_.OtherHardware(key, task_.context.target);
      alike.insert(alike.end(), elsewhere.begin(),
                   elsewhere.begin() + std::min<int>(Count(elsewhere), kWarmStarts));
      for (const Key& other : alike) {
        const std::optional<Champion> champion =
            database_.CurrentChampion(other, task_.context.compiler, Standing(database_.Marks(other)));
        const std::optional<Candidate> borrowed =
            champion ? Realize(task_.space, Follow(champion->candidate.point)) : std::nullopt;
        if (borrowed && !ledger_.Tried(borrowed->schedule) &&
            std::ranges::count(queue_, borrowed->schedule, &Candidate::schedule) == 0)
          queue_.insert(queue_.begin(), *borrowed);
      }
    }
    // Another compiler build's champion is the likeliest good start.
    if (champion_ && options_.only_schedules.empty() && !ledger_.Tried(champion_->candidate.schedule))
      queue_.push_back(champion_->candidate);
    for (const std::string& schedule : options_.only_schedules) queue_.push_back({{}, schedule});
  }

  bool OpenBench() {
    const Context& context = task_.context;
    const bool opened = bench_.Open({context.workload.spec, ToString(context.target), options_.seed,
                                     ledger_.KnownObjects(), context.workload.id},
                                    task_.deadline);
    result_.profile.check_seconds += open_seconds_ = Now() - start_;
    return opened;
  }

  // When the search must end, to leave the final its time.
  double SearchEnd() const {
    const double run_seconds = std::max(result_.best_ns * 1e-9, 250e-6);
    const double needed = kFinalRuns * run_seconds + open_seconds_ / 2 +
                          std::min(seconds_per_trial_, 0.05) * (kFinalists + 2) + 0.05;
    return task_.deadline.soft - std::min(needed, kLargestFinalShare * (task_.deadline.soft - start_));
  }

  int BatchSize(int already_chosen) const {
    // Only a first time says how long a user's kernel may run before it counts as hung.
    if (task_.context.workload.problem && !anchor_ && result_.trials == 0) return already_chosen == 0 ? 1 : 0;
    double constant_bytes = 1;
    for (const Tensor& tensor : task_.context.workload.program.tensors) {
      if (tensor.role == Role::kConstant) constant_bytes += static_cast<double>(tensor.SizeBytes());
    }
    const double by_time =
        seconds_per_trial_ > 0 ? std::min(kBatchSeconds, SearchEnd() - Now()) / seconds_per_trial_ : 0;
    // Early batches are small, so that the strategy learns before much is spent.
    const double wanted = std::max<double>(std::min<double>(by_time, static_cast<double>(result_.trials)),
                                           std::max(kLeastBatch, threads_));
    const auto size =
        static_cast<int64_t>(std::min({wanted, kBatchConstantBytes / constant_bytes + 1, kMaxBatch - 1.0}));
    return static_cast<int>(std::min(size, trials_left_ - already_chosen));
  }

  bool Converged() const {
    const bool at_limit = SpeedOf(work_, result_.best_ns, result_.peaks).share >= kShareAtLimit;
    const double factor = at_limit ? 4 : 1;
    return strategy_->Descends() && (Now() - last_gain_.at) * factor >= task_.patience_seconds &&
           static_cast<double>(result_.trials - last_gain_.trials) * factor >=
               static_cast<double>(std::max(kPatienceTrials, last_gain_.trials));
  }

  std::vector<Candidate> NextCandidates(int count) {
    std::vector<Candidate> candidates;
    for (; !queue_.empty() && Count(candidates) < count; queue_.pop_back()) {
      chosen_.insert(std::hash<std::string>()(candidates.emplace_back(std::move(queue_.back())).schedule));
    }
    while (Count(candidates) < count && options_.only_schedules.empty()) {
      const double start = Now();
      const bool converged = Converged();
      std::vector<Candidate> proposed;
      if (converged ||
          (std::isfinite(SearchEnd()) && SearchEnd() - start < kDescentShare * (SearchEnd() - start_)))
        proposed = strategy_->ProposeNeighbours(count - Count(candidates));
      if (proposed.empty() && !converged) proposed = strategy_->Propose(count - Count(candidates));
      result_.profile.search_seconds += Now() - start;
      if (proposed.empty()) break;
      for (Candidate& candidate : proposed) {
        if (ledger_.Tried(candidate.schedule)) {
          strategy_->Observe(candidate.point, ledger_.TimeOf(candidate.schedule));
        } else if (chosen_.insert(std::hash<std::string>()(candidate.schedule)).second) {
          candidates.push_back(std::move(candidate));
        }
      }
    }
    return candidates;
  }

  void Search() {
    std::vector<Candidate> upcoming;
    // Even with no time left one batch runs, if there is nothing yet to confirm.
    for (bool first = true;
         trials_left_ > 0 && !Interrupted() && (Now() < SearchEnd() || (first && !anchor_)); first = false) {
      const double batch_start = Now();
      std::vector<Candidate> candidates =
          upcoming.empty() ? NextCandidates(BatchSize(0)) : std::exchange(upcoming, {});
      result_.exhausted = candidates.empty();
      if (result_.exhausted) return;
      Batch batch{.compile_threads = options_.compile_threads,
                  .measures_peaks = first && std::isfinite(task_.patience_seconds)};
      if (task_.context.target.kind == DeviceKind::kCuda)
        upcoming = NextCandidates(BatchSize(Count(candidates)));
      for (const Candidate& candidate : upcoming) batch.upcoming.push_back(candidate.schedule);
      for (const Candidate& candidate : candidates) batch.schedules.push_back(candidate.schedule);
      if (anchor_) {
        batch.anchor = Count(candidates);
        batch.anchor_ns = anchor_->measurement.time_ns;
        batch.best_ns = ledger_.Fastest(1)[0].measurement.time_ns;
        batch.schedules.push_back(anchor_->candidate.schedule);
        candidates.push_back(anchor_->candidate);
      }
      const std::vector<Trial> trials =
          Store(batch, candidates, Measure(batch, {SearchEnd(), task_.deadline.hard}));
      if (trials.empty()) return;
      for (const Trial& trial : trials)
        strategy_->Observe(trial.candidate.point, ledger_.TimeOf(trial.candidate.schedule));
      seconds_per_trial_ = (Now() - batch_start) / Count(trials);
      UpdateLeader();
      task_.on_progress(result_);
    }
  }

  // Each change of anchor adds its error to the scale, so it changes only when it has become costly.
  void UpdateLeader() {
    const std::vector<Trial> fastest = ledger_.Fastest(1);
    if (fastest.empty()) return anchor_.reset();
    result_.best_ns = fastest[0].measurement.time_ns;
    if (result_.best_ns * kLeastGain < last_gain_.time_ns)
      last_gain_ = {result_.best_ns, result_.trials, Now()};
    if (!anchor_ || !ledger_.TimeOf(anchor_->candidate.schedule) ||
        anchor_->measurement.time_ns > 1.5 * result_.best_ns)
      anchor_ = fastest[0];
  }

  BatchResult Measure(const Batch& batch, Deadline deadline) {
    BatchResult measured = bench_.Run(batch, deadline);
    result_.profile += measured.profile;
    if (batch.measures_peaks) result_.peaks = measured.peaks;
    return measured;
  }

  // An anchor or a finalist was measured before, so it makes a new trial only by failing.
  std::vector<Trial> Store(const Batch& batch, const std::vector<Candidate>& candidates,
                           const BatchResult& measured) {
    const Job job = task_.job();
    std::vector<Trial> trials;
    for (int i = 0; i < Count(candidates); ++i) {
      const std::optional<Measurement>& measurement = measured.measurements[i];
      const bool fresh = !batch.final && i != batch.anchor;
      if (!measurement || (!fresh && !measurement->Failed())) continue;
      const Trial& trial = trials.emplace_back(Trial{candidates[i], *measurement, job.name});
      if (measurement->Failed() && !first_failure_ && (!fresh || !ledger_.Tried(trial.candidate.schedule)))
        first_failure_ = trial;
      ledger_.Add(trial);
      if (!fresh || measurement->outcome == Outcome::kDuplicate) continue;
      ++result_.trials;
      --trials_left_;
      result_.failed += measurement->Failed() ? 1 : 0;
    }
    const double start = Now();
    if (!trials.empty()) database_.Record(task_.context, trials, job);
    result_.profile.store_seconds += Now() - start;
    return trials;
  }

  [[noreturn]] void ReportFailure() const {
    if (!first_failure_)
      Fail("no candidate is valid: all that the search space has were tried before, and failed");
    const auto& [candidate, measurement, job] = *first_failure_;
    Fail(
        "no candidate is valid. The first failure, in the {} phase: {}: {}\nRepeat it with: hone tune {} "
        "--target {} --seed {} --schedule {}",
        Name(measurement.phase), Name(measurement.outcome), measurement.detail,
        task_.context.workload.spec.text, ToString(task_.context.target), options_.seed,
        QuoteWord(candidate.schedule));
  }

  void Confirm() {
    if (first_failure_ && result_.failed == result_.trials) ReportFailure();
    std::vector<Candidate> finalists;
    const auto enter = [&](const Candidate& candidate) {
      const auto found = std::ranges::find(finalists, candidate.schedule, &Candidate::schedule);
      const auto position = static_cast<int>(found - finalists.begin());
      if (found == finalists.end()) finalists.push_back(candidate);
      return position;
    };
    // Slow kernels get fewer finalists, as each costs several runs.
    const double affordable =
        (task_.deadline.soft - Now()) / std::max(result_.best_ns * 1e-9, 1e-6) / (kFinalRuns / kFinalists);
    const bool pinned = champion_ && champion_->pinned;
    for (const Trial& trial :
         ledger_.Fastest(pinned ? 0 : static_cast<size_t>(std::clamp<double>(affordable, 1, kFinalists))))
      enter(trial.candidate);
    if (finalists.empty() && !champion_ && (Interrupted() || Now() >= task_.deadline.soft)) return;

    Batch batch{.compile_threads = options_.compile_threads,
                .measures_peaks = true,
                .anchor_ns = anchor_ ? anchor_->measurement.time_ns : 0,
                .final = true};
    if (default_ && !pinned && (!ledger_.Tried(default_->schedule) || ledger_.TimeOf(default_->schedule)))
      batch.baseline = enter(*default_);
    batch.holder = champion_ ? enter(champion_->candidate) : batch.baseline;
    for (const Candidate& finalist : finalists) batch.schedules.push_back(finalist.schedule);
    const BatchResult measured = Measure(batch, task_.deadline);
    const bool some_failed = !Store(batch, finalists, measured).empty();
    if (measured.winner >= 0) return Crown(batch, finalists[measured.winner], measured);
    const auto concluded = [](const std::optional<Measurement>& measurement) {
      return measurement.has_value();
    };
    if (!std::ranges::all_of(measured.measurements, concluded)) return;
    // Finalists that fail the deeper checks make way for the next best.
    some_failed && !pinned && !ledger_.Fastest(1).empty() ? Confirm() : ReportFailure();
  }

  void Crown(const Batch& batch, const Candidate& winner, const BatchResult& measured) {
    const Champion champion{{Departures(task_.space, winner.point), winner.schedule},
                            measured.measurements[measured.winner].value_or(Measurement()).object_hash,
                            Median(measured.samples_ns),
                            measured.baseline_ns,
                            measured.samples_ns,
                            measured.peaks};
    database_.Crown(task_.context, champion);
    result_.status = measured.winner == batch.holder ? Status::kKept : Status::kImproved;
    result_.best_ns = champion.time_ns;
    result_.default_ns = champion.default_ns;
    result_.schedule = winner.schedule;
    result_.after_pause_ns = measured.after_pause_ns;
  }

  const TuningTask& task_;
  const SearchOptions& options_;
  Bench& bench_;
  Database& database_;
  const double start_ = Now();
  const int threads_;
  const std::optional<Champion> champion_;
  int64_t trials_left_ = options_.max_trials;
  std::unique_ptr<Strategy> strategy_;
  std::optional<Candidate> default_;
  Ledger ledger_;
  std::vector<Candidate> queue_;       // tried before anything the strategy proposes
  std::unordered_set<size_t> chosen_;  // hashes of the schedules put in this run's batches
  std::optional<Trial> anchor_;
  std::optional<Trial> first_failure_;
  const Work work_ = CountWork(task_.context.workload.program);
  struct {
    double time_ns = INFINITY;
    int64_t trials = 0;
    double at = Now();
  } last_gain_;
  double open_seconds_ = 0;
  double seconds_per_trial_ = 0;
  TuneResult result_;
};

}  // namespace

std::string_view Name(Status status) {
  constexpr auto kNames = std::to_array<std::string_view>({"improved", "kept", "not_reached", "failed"});
  return kNames[static_cast<size_t>(status)];
}

TuneResult TuneWorkload(const TuningTask& task, Bench& bench, Database& database) {
  return WorkloadTuner(task, bench, database).Run();
}

}  // namespace hone
