#include "tuner/measure/local_bench.h"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <thread>

#include "jit/error.h"
#include "runtime/hardware.h"
#include "search_spaces/arithmetic.h"
#include "tuner/measure/race.h"

namespace hone {
namespace {

// With no deadline, a slow kernel still gets only the rounds that it needs.
constexpr double kMostTimingSeconds = 5;

// Each of a user's candidates may start a thread for every CPU, and accounts are often limited to 4,096
// threads.
constexpr int kMostCandidateThreads = 2048;
constexpr int kLeastGroup = 4;

using Built = std::map<std::string, std::unique_ptr<Runnable>>;

// One batch, from its schedules to its result.
class Examination {
 public:
  Examination(const Batch& batch, Device& device, StatusBoard& board, std::set<std::string>& known_objects)
      : batch_(batch),
        device_(device),
        board_(board),
        known_objects_(known_objects),
        runnables_(batch.schedules.size()) {
    result_.measurements.resize(batch.schedules.size());
  }

  // `ahead` has what was compiled for this batch during the last one, and gets the same for the next.
  BatchResult Run(Built& ahead) && {
    const double start = Now();
    Compile(std::exchange(ahead, {}));
    const double compiled = Now();
    const std::jthread compiler =
        device_.RunsApartFromHost() ? std::jthread([&] { ahead = CompileUpcoming(); }) : std::jthread();
    if (batch_.final) device_.PrepareDeepChecks();
    check_seconds_ = Now() - compiled;
    if (batch_.measures_peaks) result_.peaks = device_.MeasurePeaks();
    for (const std::vector<int>& group : Groups()) Examine(group);
    result_.profile = {compiled - start, check_seconds_, Now() - compiled - check_seconds_};
    return std::move(result_);
  }

 private:
  double SecondsLeft() const { return board_.soft_deadline - Now(); }

  // Past the deadline, only what the batch cannot do without is still worked on.
  bool Skips(int i) const {
    const bool essential = i == 0 || i == batch_.anchor || i == batch_.holder || i == batch_.baseline;
    return !essential && SecondsLeft() <= 0;
  }

  void Conclude(int i, Outcome outcome, Phase phase = Phase::kNone, std::string detail = "") {
    result_.measurements[i] = {outcome, phase, std::move(detail),
                               runnables_[i] ? runnables_[i]->ObjectHash() : ""};
  }

  // Calls `compile` for each number below `count`, with its slot on the board marked.
  void InParallel(int count, int first_slot, const std::function<void(int)>& compile) {
    const int threads = batch_.compile_threads > 0 ? batch_.compile_threads : HostHardware().usable_cpus;
    std::atomic<int> next = 0;
    const auto work = [&](int /*thread*/) {
      for (int i = next++; i < count; i = next++) {
        board_.Enter(first_slot + i, Phase::kCompile);
        compile(i);
        board_.Leave(first_slot + i);
      }
    };
    tbb::task_arena(threads).execute([&] { tbb::parallel_for(0, threads, work); });
  }

  // False if `step`, which compiles or loads the candidate, has thrown and so rejected it.
  bool Builds(int i, const std::function<void()>& step) {
    try {
      step();
      return true;
    } catch (const jit::UndefinedSymbol& error) {
      result_.measurements[i] = {Outcome::kRejected, Phase::kLink, error.what()};
    } catch (const std::exception& error) {
      result_.measurements[i] = {Outcome::kRejected, Phase::kCompile, error.what()};
    }
    return false;
  }

  void Compile(Built ahead) {
    for (int i = 0; i < Count(runnables_); ++i) runnables_[i] = std::move(ahead[batch_.schedules[i]]);
    InParallel(Count(runnables_), 0, [&](int i) {
      if (!runnables_[i] && !Skips(i)) Builds(i, [&] { runnables_[i] = device_.Build(batch_.schedules[i]); });
    });
  }

  // The supervisor blames the candidate if the worker dies or hangs meanwhile.
  void OnTheBoard(int i, Phase phase, const std::function<void()>& action) {
    board_.Enter(i, phase);
    action();
    board_.Leave(i);
  }

  bool Start(int i) {
    bool started = false;
    OnTheBoard(i, Phase::kCheck, [&] { started = Builds(i, [&] { runnables_[i]->Start(); }); });
    if (started) return true;
    // What lacked a library is not code that has been tried.
    known_objects_.erase(runnables_[i]->ObjectHash());
    runnables_[i].reset();
    return false;
  }

  Built CompileUpcoming() {
    Built built;
    for (const std::string& schedule : batch_.upcoming) built[schedule];
    InParallel(Count(batch_.upcoming), kMaxBatch, [&](int i) {
      try {
        if (SecondsLeft() > 0) built.at(batch_.upcoming[i]) = device_.Build(batch_.upcoming[i]);
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it fails again, on record, in its
                                         // own batch.
      }
    });
    return built;
  }

  // The candidates that are started and raced together. The anchor is in every group.
  std::vector<std::vector<int>> Groups() const {
    const bool limited = device_.CandidatesKeepState() && !batch_.final;
    const int most =
        limited ? std::max(kMostCandidateThreads / HostHardware().usable_cpus, kLeastGroup) : kMaxBatch;
    std::vector<std::vector<int>> groups(1);
    for (int i = 0; i < Count(runnables_); ++i) {
      if (i == batch_.anchor) continue;
      if (Count(groups.back()) == most) groups.emplace_back();
      groups.back().push_back(i);
    }
    for (std::vector<int>& group : groups) {
      if (batch_.anchor >= 0) group.push_back(batch_.anchor);
    }
    return groups;
  }

  void Examine(const std::vector<int>& group) {
    const double start = Now();
    const std::vector<int> passed = Check(group);
    check_seconds_ += Now() - start;
    if (batch_.final) {
      TimeFinal(passed);
    } else {
      TimeRace(passed);
      CheckRunnersAgain(passed);
    }
    for (const int i : group) {
      if (runnables_[i] && Passes(i)) OnTheBoard(i, Phase::kTime, [&] { runnables_[i]->Finish(); });
      if (i != batch_.anchor || !Passes(i)) runnables_[i].reset();
    }
  }

  std::vector<int> Check(const std::vector<int>& group) {
    std::vector<int> passed;
    for (const int i : group) {
      if (!runnables_[i] || Skips(i)) continue;
      const bool first_of_its_code = known_objects_.insert(runnables_[i]->ObjectHash()).second;
      if (!first_of_its_code && !batch_.final && i != batch_.anchor) {
        Conclude(i, Outcome::kDuplicate);
        continue;
      }
      if (!Start(i)) continue;
      std::optional<std::string> fault;
      // The anchor passed in an earlier batch, and is checked after this one.
      if (i != batch_.anchor)
        fault = runnables_[i]->Check(batch_.final, [&] { board_.Enter(i, Phase::kCheck); });
      board_.Leave(i);
      Conclude(i, fault ? Outcome::kWrong : Outcome::kMeasured, fault ? Phase::kCheck : Phase::kNone,
               fault.value_or(""));
      if (!fault) passed.push_back(i);
    }
    return passed;
  }

  bool Passes(int i) const {
    const std::optional<Measurement>& measurement = result_.measurements[i];
    return measurement && measurement->outcome == Outcome::kMeasured;
  }

  void CheckAgain(int i) {
    if (!Passes(i)) return;
    const double start = Now();
    const std::optional<std::string> fault =
        runnables_[i]->CheckAgain(batch_.final, [&] { board_.Enter(i, Phase::kTime); });
    board_.Leave(i);
    if (fault) Conclude(i, Outcome::kWrong, Phase::kTime, *fault + " (after it was timed)");
    check_seconds_ += Now() - start;
  }

  // One that has no state, and lost at its first sample, is not worth the time.
  void CheckRunnersAgain(const std::vector<int>& runners) {
    for (const int i : runners) {
      const std::optional<Measurement>& measurement = result_.measurements[i];
      if (device_.CandidatesKeepState() || (measurement && measurement->samples > 1)) CheckAgain(i);
    }
  }

  Track MakeTrack() {
    const auto sample = [this](int i) {
      board_.Enter(i, Phase::kTime);
      const double time_ns = runnables_[i]->SampleNs();
      board_.Leave(i);
      if (!IsValidTime(time_ns))
        Conclude(i, Outcome::kRejected, Phase::kTime, fmt::format("the timer gave {} ns", time_ns));
      return time_ns;
    };
    return {sample,
            [this, end = Now() + kMostTimingSeconds] { return std::min(SecondsLeft(), end - Now()); }};
  }

  void TimeRace(std::vector<int> runners) {
    while (!runners.empty()) {
      const bool anchored = std::ranges::count(runners, batch_.anchor) > 0;
      const int anchor = anchored ? batch_.anchor : runners[0];
      const Race race =
          RunRace(MakeTrack(), anchor, runners, anchored ? batch_.best_ns / batch_.anchor_ns : 1);
      for (size_t i = 0; i < runners.size(); ++i) {
        std::optional<Measurement>& measurement = result_.measurements[runners[i]];
        if (!measurement || measurement->Failed()) continue;
        measurement->time_ns = race.results[i].ratio * (anchored ? batch_.anchor_ns : race.anchor_ns);
        measurement->samples = race.results[i].samples;
      }
      if (anchored) result_.anchor_ns = race.anchor_ns;
      if (race.anchor_ns > 0) return;
      std::erase(runners, anchor);
    }
  }

  // If the winner turns out wrong, the others meet again.
  void TimeFinal(std::vector<int> finalists) {
    do {
      PickWinner(finalists);
      for (const int i : finalists) CheckAgain(i);
      std::erase_if(finalists, [&](int i) { return !Passes(i); });
    } while (result_.winner >= 0 && !Passes(result_.winner));
    if (batch_.baseline >= 0 && !Passes(batch_.baseline)) result_.baseline_ns = 0;
  }

  void PickWinner(std::vector<int> challengers) {
    const auto if_passed = [&](int i) {
      return std::ranges::count(challengers, i) > 0 ? std::optional(i) : std::nullopt;
    };
    const std::optional<int> baseline = if_passed(batch_.baseline);
    const std::optional<int> holder = if_passed(batch_.holder) ? batch_.holder : baseline;
    std::erase_if(challengers, [&](int i) {
      return holder && runnables_[i]->ObjectHash() == runnables_[*holder]->ObjectHash();
    });
    Final final = RunFinal(MakeTrack(), std::move(challengers), holder, baseline);
    result_.winner = final.winner;
    result_.samples_ns = std::move(final.samples_ns);
    result_.baseline_ns = final.baseline_ns;
    if (final.winner < 0) return;
    OnTheBoard(final.winner, Phase::kTime,
               [&] { result_.after_pause_ns = runnables_[final.winner]->AfterPauseNs(); });
  }

  const Batch& batch_;
  Device& device_;
  StatusBoard& board_;
  std::set<std::string>& known_objects_;
  std::vector<std::unique_ptr<Runnable>> runnables_;
  double check_seconds_ = 0;
  BatchResult result_;
};

}  // namespace

bool LocalBench::Open(const OpenRequest& request, Deadline /*deadline*/) {
  built_ahead_.clear();
  device_.reset();
  device_ = factory_(request);
  known_objects_ = {request.known_objects.begin(), request.known_objects.end()};
  return true;
}

BatchResult LocalBench::Run(const Batch& batch, Deadline /*deadline*/) {
  HONE_CHECK(device_ != nullptr && Count(batch.schedules) <= kMaxBatch);
  return Examination(batch, *device_, board_, known_objects_).Run(built_ahead_);
}

}  // namespace hone
