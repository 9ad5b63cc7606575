#include "tuner/search/workload_tuner.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "results/trial_scale.h"
#include "search_spaces/arithmetic.h"
#include "search_spaces/work/needed_work.h"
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

// Disturbances only add time. So if a known schedule runs this many times faster than its trial says, which
// is more than a race's error, the machine was busy when the scale of the trials' times was set.
constexpr double kLeastScaleError = 1.2;

// Whether it shows that the code itself is at fault, and not the machine or a missing library.
bool Convicts(const Measurement& measurement) {
  const bool ran = measurement.phase == Phase::kCheck || measurement.phase == Phase::kTime;
  return ran && (measurement.outcome == Outcome::kWrong || measurement.outcome == Outcome::kCrashed);
}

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
    result_.work = NeededWork(task.context.workload.program);
    result_.exhausted = !MaySearch();
  }

  TuneResult Run() && {
    try {
      Resume();
      if (OpenBench()) SearchAndConfirm();
      if (ReportsCoverage()) result_.coverage = tried_points_.Coverage(ran_out_of_points_);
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
    result_.seconds = Now() - start_ + result_.profile.wait_seconds;
    return std::move(result_);
  }

 private:
  bool Pinned() const { return champion_ && champion_->pinned; }
  // Beside a pinned champion no other schedule could be used.
  bool MaySearch() const { return trials_left_ > 0 && !Pinned(); }
  bool AllTrialsFailed() const { return first_failure_ && result_.failed == result_.trials; }

  void SearchAndConfirm() {
    const bool pinned = Pinned();
    Search();
    if (AllTrialsFailed() && !dethroned_) ReportFailure();
    Confirm();
    if (pinned && dethroned_) {
      Search();
      Confirm();
    }
    // The schedule that was asked for has failed, even if another has taken its title.
    if (AllTrialsFailed() && !options_.only_schedules.empty()) ReportFailure();
  }

  bool ReportsCoverage() const {
    return options_.strategy == "exhaustive" && options_.only_schedules.empty();
  }

  // The strategy keeps the scale of times that it began with.
  void Observe(const Candidate& candidate) {
    std::optional<double> time_ns = ledger_.TimeOf(candidate.schedule);
    if (time_ns) *time_ns /= scale_since_start_;
    strategy_->Observe(candidate.point, time_ns);
    if (ReportsCoverage()) tried_points_.Add(candidate);
  }

  void ApplyBans() {
    const Key key = KeyOf(task_.context.workload, task_.context.target);
    const Standing standing = database_.StandingOf(key);
    for (const Mark& ban : standing.bans()) ledger_.Ban(ban.schedule);
    for (const Champion& past :
         standing.bans().empty() ? std::vector<Champion>() : database_.ChampionHistory(key)) {
      if (standing.Bans(past.candidate.schedule)) ledger_.Ban(past.candidate.schedule, past.object_hash);
    }
    // What a lookup would refuse must not be crowned. Only --schedule gives convicted code another trial,
    // unless nothing has ever passed.
    if (!options_.only_schedules.empty() || database_.ChampionHistory(key, 1).empty()) return;
    for (const Ruling& conviction : standing.convictions()) {
      const bool own = !conviction.elsewhere && conviction.compiler == task_.context.compiler;
      ledger_.Ban(own ? conviction.schedule : "", conviction.object_hash);
    }
  }

  // `--schedule` repeats what was tried before, so it looks at no earlier trial but the champion's, which
  // puts its times on their scale.
  void AnchorOnChampion() {
    if (!champion_ || std::ranges::count(options_.only_schedules, champion_->candidate.schedule) > 0) return;
    for (const Trial& trial : database_.Trials(task_.context)) {
      if (trial.candidate.schedule == champion_->candidate.schedule) ledger_.Add(trial);
    }
  }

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
    if (!options_.only_schedules.empty()) AnchorOnChampion();
    ApplyBans();
    for (const Trial& trial : earlier) Observe(trial.candidate);
    if (const std::vector<Trial> fastest = ledger_.Fastest(1); !fastest.empty()) anchor_ = fastest[0];

    if (options_.only_schedules.empty()) queue_ = ledger_.Retries();
    if (earlier.empty() && options_.only_schedules.empty() && options_.strategy == StrategyNames()[0]) {
      const Key key = KeyOf(task_.context.workload, task_.context.target);
      std::vector<Key> alike = database_.NearestShapes(task_.context.workload, key, kWarmStarts);
      const std::vector<Key> elsewhere = database_.OtherHardware(key, task_.context.target);
      alike.insert(alike.end(), elsewhere.begin(),
                   elsewhere.begin() + std::min<int>(Count(elsewhere), kWarmStarts));
      for (const Key& other : alike) {
        const std::optional<Champion> champion =
            database_.CurrentChampion(other, task_.context.compiler, database_.StandingOf(other));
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
    result_.profile.search_seconds += WorkedSeconds();
    const double before = WorkedSeconds();
    const std::vector<std::string> known_objects =
        options_.only_schedules.empty() ? ledger_.KnownObjects() : std::vector<std::string>();
    const bool opened = bench_.Open(
        {context.workload.spec, ToString(context.target), options_.seed, known_objects, context.workload.id},
        deadline_);
    BookWaiting();
    open_seconds_ = WorkedSeconds() - before;
    result_.profile.check_seconds += open_seconds_;
    return opened;
  }

  double WorkedSeconds() const { return Now() - start_; }

  // Time spent waiting for another tuner is no part of the search's own.
  void BookWaiting() {
    const double waited = bench_.WaitedSeconds() - std::exchange(waited_before_, bench_.WaitedSeconds());
    result_.profile.wait_seconds += waited;
    start_ += waited;
    last_gain_.at += waited;
    if (deadline_.pauses_for_others) deadline_.soft += waited;
  }

  // When the search must end, to leave the final its time.
  double SearchEnd() const {
    const double run_seconds = std::max(result_.best_ns * 1e-9, 250e-6);
    const double needed = kFinalRuns * run_seconds + open_seconds_ / 2 +
                          std::min(seconds_per_trial_, 0.05) * (kFinalists + 2) + 0.05;
    return deadline_.soft - std::min(needed, kLargestFinalShare * (deadline_.soft - start_));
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
    const bool at_limit = SpeedOf(result_.work, result_.best_ns, result_.peaks).share >= kShareAtLimit;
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
          Observe(candidate);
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
    for (bool first = true; MaySearch() && !Interrupted() && (Now() < SearchEnd() || (first && !anchor_));
         first = false) {
      const double batch_start = WorkedSeconds();
      std::vector<Candidate> candidates =
          upcoming.empty() ? NextCandidates(BatchSize(0)) : std::exchange(upcoming, {});
      result_.exhausted = candidates.empty();
      ran_out_of_points_ = candidates.empty();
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
      const BatchResult measured = Measure(batch, SearchEnd());
      const std::vector<Trial> trials = Store(batch, candidates, measured);
      if (trials.empty()) return;
      for (const Trial& trial : trials) Observe(trial.candidate);
      seconds_per_trial_ = (WorkedSeconds() - batch_start) / Count(trials);
      if (anchor_) CorrectScale(*anchor_, measured.anchor_ns);
      UpdateLeader();
      // The signal may have ended whoever reads the progress, and a broken pipe would end this job uncrowned.
      if (!Interrupted()) task_.on_progress(result_);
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

  // `known` has just taken `time_ns`.
  void CorrectScale(const Trial& known, double time_ns) {
    const double factor = time_ns / known.measurement.time_ns;
    // Code that has turned out wrong may be fast for that reason.
    if (!IsValidTime(time_ns) || factor * kLeastScaleError > 1 || !ledger_.TimeOf(known.candidate.schedule))
      return;
    LowerTrialScale(database_, task_.context, known.candidate.schedule, time_ns);
    ledger_.Rescale(factor);
    if (anchor_) anchor_->measurement.time_ns *= factor;
    last_gain_.time_ns *= factor;
    scale_since_start_ *= factor;
  }

  BatchResult Measure(const Batch& batch, double soft_deadline) {
    Deadline deadline = deadline_;
    deadline.soft = soft_deadline;
    BatchResult measured = bench_.Run(batch, deadline);
    BookWaiting();
    result_.profile += measured.profile;
    result_.peaks = Higher(result_.peaks, measured.peaks);
    return measured;
  }

  // Takes the title from a champion whose code `failure` convicts. If that is another schedule's trial, the
  // champion gets one too.
  void Dethrone(const Trial& failure, std::vector<Trial>& trials) {
    if (!champion_ || !Convicts(failure.measurement)) return;
    const std::string& schedule = champion_->candidate.schedule;
    const std::string& code = failure.measurement.object_hash;
    if (failure.candidate.schedule != schedule) {
      if (code.empty() || code != champion_->object_hash) return;
      ledger_.Add(trials.emplace_back(Trial{champion_->candidate, failure.measurement, failure.job}));
    }
    result_.message =
        fmt::format("the {}champion has lost its title: {}: {}", champion_->pinned ? "pinned " : "",
                    Name(failure.measurement.outcome), failure.measurement.detail);
    champion_.reset();
    dethroned_ = true;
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
      const Trial trial{candidates[i], *measurement, job.name};
      trials.push_back(trial);
      if (measurement->Failed() && !first_failure_ && (!fresh || !ledger_.Tried(trial.candidate.schedule)))
        first_failure_ = trial;
      ledger_.Add(trial);
      Dethrone(trial, trials);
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

  // A champion that `--schedule` convicts needs a successor from among the earlier trials.
  void RecallEarlierTrials() {
    ledger_ = Ledger();
    for (const Trial& trial : database_.Trials(task_.context)) ledger_.Add(trial);
    ApplyBans();
  }

  void Confirm() {
    if (dethroned_ && !options_.only_schedules.empty()) RecallEarlierTrials();
    std::vector<Candidate> finalists;
    const auto enter = [&](const Candidate& candidate) {
      const auto found = std::ranges::find(finalists, candidate.schedule, &Candidate::schedule);
      const auto position = static_cast<int>(found - finalists.begin());
      if (found == finalists.end()) finalists.push_back(candidate);
      return position;
    };
    // Slow kernels get fewer finalists, as each costs several runs.
    const double affordable =
        (deadline_.soft - Now()) / std::max(result_.best_ns * 1e-9, 1e-6) / (kFinalRuns / kFinalists);
    const bool pinned = Pinned();
    for (const Trial& trial :
         ledger_.Fastest(pinned ? 0 : static_cast<size_t>(std::clamp<double>(affordable, 1, kFinalists))))
      enter(trial.candidate);
    if (finalists.empty() && !champion_ && (Interrupted() || Now() >= deadline_.soft)) return;

    Batch batch{.compile_threads = options_.compile_threads,
                .measures_peaks = !Interrupted(),
                .anchor_ns = anchor_ ? anchor_->measurement.time_ns : 0,
                .final = true};
    if (default_ && !pinned && (!ledger_.Tried(default_->schedule) || ledger_.TimeOf(default_->schedule)))
      batch.baseline = enter(*default_);
    batch.holder = champion_ ? enter(champion_->candidate) : batch.baseline;
    if (finalists.empty()) ReportFailure();
    for (const Candidate& finalist : finalists) batch.schedules.push_back(finalist.schedule);
    const BatchResult measured = Measure(batch, deadline_.soft);
    const bool some_failed = !Store(batch, finalists, measured).empty();
    if (measured.winner >= 0) return Crown(batch, finalists[measured.winner], measured);
    const auto concluded = [](const std::optional<Measurement>& measurement) {
      return measurement.has_value();
    };
    if (!std::ranges::all_of(measured.measurements, concluded)) return;
    // The search that the pin ruled out comes next.
    if (pinned && dethroned_) return;
    if (!some_failed || pinned || ledger_.Fastest(1).empty()) ReportFailure();
    // Finalists that fail the deeper checks make way for the next best.
    Confirm();
  }

  void Crown(const Batch& batch, const Candidate& winner, const BatchResult& measured) {
    const double time_ns = Median(measured.samples_ns);
    result_.peaks = AtLeastReached(result_.peaks, result_.work, time_ns);
    if (ledger_.TimeOf(winner.schedule)) CorrectScale(ledger_.Fastest(1).at(0), time_ns);
    const Champion champion{{Departures(task_.space, winner.point), winner.schedule},
                            measured.measurements[measured.winner].value_or(Measurement()).object_hash,
                            time_ns,
                            measured.baseline_ns,
                            measured.samples_ns,
                            result_.peaks};
    database_.Crown(task_.context, champion);
    result_.status = measured.winner == batch.holder && !dethroned_ ? Status::kKept : Status::kImproved;
    result_.best_ns = champion.time_ns;
    result_.default_ns = champion.default_ns;
    result_.schedule = winner.schedule;
    result_.after_pause_ns = measured.after_pause_ns;
  }

  const TuningTask& task_;
  const SearchOptions& options_;
  Bench& bench_;
  Database& database_;
  double start_ = Now();  // later by all the time spent waiting
  double waited_before_ = bench_.WaitedSeconds();
  Deadline deadline_ = task_.deadline;
  const int threads_;
  std::optional<Champion> champion_;
  bool dethroned_ = false;  // whether this run has found the champion at fault
  int64_t trials_left_ = options_.max_trials;
  std::unique_ptr<Strategy> strategy_;
  std::optional<Candidate> default_;
  Ledger ledger_;
  std::vector<Candidate> queue_;       // tried before anything the strategy proposes
  std::unordered_set<size_t> chosen_;  // hashes of the schedules put in this run's batches
  TriedPoints tried_points_{task_.space};
  bool ran_out_of_points_ = false;
  std::optional<Trial> anchor_;
  double scale_since_start_ = 1;  // the product of the corrections to the scale of times
  std::optional<Trial> first_failure_;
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
