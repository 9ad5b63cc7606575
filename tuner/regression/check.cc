#include "tuner/regression/check.h"

#include <algorithm>
#include <cmath>

#include "search_spaces/error.h"
#include "tuner/regression/changes.h"
#include "tuner/regression/noise.h"

namespace hone {
namespace {

constexpr size_t kLeastRuns = 3;
// A fast spell that was shorter than this, and is over, sets no standard.
constexpr size_t kLeastSpell = 6;
// With fewer degrees one run cannot tell an outlier from a regression. Past so many scales it is then a
// suspect.
constexpr double kHeavyTails = 10;
constexpr double kSuspicious = 2.8;

struct Baseline {
  Plateau reference;
  Residuals residuals;
};

// The reference is the best level since the last accepted change, so neither an old step nor creep hides a
// slowdown.
Baseline FindBaseline(const Series& series) {
  const std::vector<double> logs = LogTimes(series);
  Baseline baseline{.residuals = {.rough_scale = NeighbourNoise(logs)}};
  Residuals& residuals = baseline.residuals;
  const auto bound = [&](const Plateau& one) {
    return one.level + 2 * residuals.rough_scale / std::sqrt(static_cast<double>(one.size()));
  };
  for (const auto& [begin, end] :
       {std::pair(size_t{0}, series.accepted), std::pair(series.accepted, logs.size())}) {
    const auto part = std::span(logs).subspan(begin, end - begin);
    for (const Plateau& plateau : FindPlateaus(part, residuals.rough_scale)) {
      for (const double value : part.subspan(plateau.begin, plateau.size()))
        residuals.values.push_back(value - plateau.level);
      residuals.degrees += static_cast<double>(plateau.size() - 1);
      const bool lasted = plateau.size() >= kLeastSpell || plateau.end == part.size();
      if (plateau.begin == 0 || (lasted && bound(plateau) < bound(baseline.reference)))
        baseline.reference = {begin + plateau.begin, begin + plateau.end, plateau.level};
    }
  }
  return baseline;
}

std::string UnknownVersionNote(int64_t threads) {
  return fmt::format(
      "if the baseline's Google Benchmark was older than 1.9.0, its times are {} times too short", threads);
}

class Checker {
 public:
  Checker(const History& history, std::span<const BenchmarkFile> files, const Thresholds& thresholds)
      : history_(history), files_(files), thresholds_(thresholds) {}

  std::vector<Finding> Run() && {
    for (const BenchmarkFile& file : files_) {
      for (const auto& [name, result] : file.results)
        results_[history_.SeriesName(name, file.program)].push_back(&result);
    }
    for (const auto& [name, results] : results_) Add(name, results);
    AddMissing();
    const std::vector<Noise> noises = FitNoise(residuals_);
    // The calibration kernels say how much of a slowdown is the machine's.
    for (const bool calibration : {true, false}) {
      for (size_t i = 0; i < trials_.size(); ++i) {
        if (IsCalibration(verdicts_[trials_[i].verdict].name) == calibration)
          Judge(trials_[i], noises[i], calibration);
      }
    }
    return std::move(verdicts_);
  }

 private:
  struct Trial {
    size_t verdict;
    Plateau reference;
    std::vector<double> changes;  // in each file
    std::string cause;
  };

  using Results = std::vector<const BenchmarkResult*>;  // a run, and its re-runs

  const Series* Find(const std::string& name) const {
    const auto found = history_.series.find(name);
    return found != history_.series.end() ? &found->second : nullptr;
  }

  // Those that the latest recorded run of a file's program has, and no file.
  void AddMissing() {
    std::set<int> latest_runs;
    for (const BenchmarkFile& file : files_) {
      int latest = -1;
      for (const auto& [name, result] : file.results) {
        if (const Series* series = Find(history_.SeriesName(name, file.program)))
          latest = std::max(latest, series->runs.back());
      }
      latest_runs.insert(latest);
    }
    for (const auto& [name, series] : history_.series) {
      if (latest_runs.contains(series.runs.back()) && series.accepted < series.runs.size() &&
          !results_.contains(name))
        verdicts_.push_back(Screen(name, nullptr, true));
    }
  }

  void Add(const std::string& name, const Results& results) {
    const Series* series = Find(name);
    const BenchmarkResult& first = *results[0];
    const bool awaited = series != nullptr && series->accepted == series->runs.size();
    const bool has_baseline = series != nullptr && !awaited;
    Finding& verdict = verdicts_.emplace_back(Screen(name, &first, has_baseline));
    for (const BenchmarkResult* result : results) {
      if (const Finding run = Screen(name, result, has_baseline); run.Fails()) {
        verdict = run;
        return;
      }
    }
    if (awaited && verdict.kind == Finding::kNew) {
      verdict.kind = Finding::kAccepted;
      verdict.note = series->reason;
    }
    if (series == nullptr || verdict.kind != Finding::kUnchanged) return;
    if (series->runs.size() < kLeastRuns) {
      verdict.kind = Finding::kNew;
      verdict.note = fmt::format("{} of the {} recorded runs that it needs", series->runs.size(), kLeastRuns);
      return;
    }
    auto [reference, residuals] = FindBaseline(*series);
    Trial trial{
        verdicts_.size() - 1, reference, {}, CauseOfChange(*series->labels[reference.end - 1], first.label)};
    // Times are compared as the first file's version of the library gives them.
    if (series->divisor != 0) trial.reference.level += std::log(Conversion(series->divisor, first.divisor));
    for (const BenchmarkResult* result : results) {
      const double time_ns = Median(result->samples_ns) * Conversion(result->divisor, first.divisor);
      trial.changes.push_back(std::log(time_ns) - trial.reference.level);
    }
    if (series->divisor == 0 && first.divisor != first.threads && trial.changes[0] > 0)
      trial.cause = UnknownVersionNote(first.threads);
    trials_.push_back(std::move(trial));
    residuals_.push_back(std::move(residuals));
  }

  void Judge(const Trial& trial, const Noise& noise, bool calibration) {
    Finding& verdict = verdicts_[trial.verdict];
    const double scale = noise.scale;
    const double scale_degrees = noise.scale_degrees;
    const double degrees = 1 / (1 / noise.tails + 1 / scale_degrees);
    const auto runs = static_cast<double>(trial.changes.size());
    const double of_level = 1 / static_cast<double>(trial.reference.size());
    const double change = Median(trial.changes);
    verdict.before_ns = std::exp(trial.reference.level);
    verdict.after_ns = verdict.before_ns * std::exp(change);
    verdict.change = {change, scale * std::sqrt(1 / runs + of_level), runs == 1 ? degrees : scale_degrees};

    // Each run may be an outlier, and all share the errors of the level and the scale. The chance must be
    // small both ways.
    const auto chance = [&](double sign, double truth) {
      std::vector<double> tails;
      tails.reserve(trial.changes.size());
      for (const double one : trial.changes)
        tails.push_back(StudentTail(sign * (one - truth) / (scale * std::sqrt(1 + of_level)), degrees));
      return std::max(CombinedTail(tails),
                      StudentTail(sign * (change - truth) / verdict.change.error, scale_degrees));
    };
    // Where there are re-runs, each is another chance of a false alarm.
    const bool heavy = degrees < kHeavyTails;
    const double level = kFalseAlarms / static_cast<double>(trials_.size()) / (heavy ? 2 : 1);
    const double threshold = thresholds_.For(verdict.name);
    const bool again = heavy && trial.changes.size() <= kMostReruns;
    if (change > threshold && chance(1, 0) < level) {
      const bool explained =
          calibration || (drift_ > 0 && (change - drift_ < threshold || chance(1, drift_) >= level));
      verdict.kind = explained ? Finding::kDrifted : Finding::kRegressed;
      verdict.note = explained ? "the machine drifted: its calibration kernels are slower" : trial.cause;
      if (calibration) drift_ = std::max(drift_, change);
    } else if (again && !calibration && change > std::max(threshold, kSuspicious * scale)) {
      verdict.kind = Finding::kSuspect;
      verdict.note = trial.cause;
    } else if (change < -threshold && chance(-1, 0) < level) {
      verdict.kind = Finding::kImproved;
      verdict.note = trial.cause;
    }
  }

  const History& history_;
  std::span<const BenchmarkFile> files_;
  const Thresholds& thresholds_;
  std::map<std::string, Results> results_;  // by the name of their series
  std::vector<Finding> verdicts_;
  std::vector<Trial> trials_;
  std::vector<Residuals> residuals_;  // of each trial

  double drift_ = 0;
};

}  // namespace

std::vector<Finding> CheckAgainst(const History& history, std::span<const BenchmarkFile> files,
                                  const Thresholds& thresholds) {
  return Checker(history, files, thresholds).Run();
}

}  // namespace hone
