#include "tuner/regression/compare.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

namespace hone {
namespace {

// The least noise that is assumed in the change between two single runs, and the weight of that belief, in
// degrees.
constexpr double kAssumedNoise = 0.03;
constexpr double kAssumedDegrees = 10;
// Many benchmarks may really have changed, so the spread is read at the lower quartile of the deviations.
// That is this share of a Gaussian's, and is worth this many degrees a point.
constexpr double kLowerQuartile = 0.3186;
constexpr double kQuartileEfficiency = 0.13;
constexpr size_t kEnoughForSpread = 8;

// The rounds after which a benchmark may be decided. Each is another chance of a false alarm.
constexpr auto kLooks = std::to_array<size_t>({8, 14, 24, 40, 64, 100, 160, 250, 400});
// A benchmark is cleared once a slowdown of this many thresholds is this unlikely. At the end, one that may
// hide the greater number is a suspect.
constexpr double kClearedThresholds = 2;
constexpr double kHiddenThresholds = 5;
constexpr double kUnlikely = 0.005;

// A verdict for every benchmark of either file. Those that can be compared are kUnchanged, with both times.
std::vector<Finding> Pair(const BenchmarkFile& base, const BenchmarkFile& head) {
  std::vector<Finding> verdicts;
  for (const auto& [name, result] : head.results) {
    const auto found = base.results.find(name);
    const bool has_baseline = found != base.results.end() && !found->second.samples_ns.empty();
    Finding& verdict = verdicts.emplace_back(Screen(name, &result, has_baseline));
    if (verdict.kind != Finding::kUnchanged) continue;
    verdict.before_ns = Median(found->second.samples_ns) * Conversion(found->second.divisor, result.divisor);
    verdict.change.value = std::log(verdict.after_ns / verdict.before_ns);
  }
  for (const auto& [name, result] : base.results) {
    if (!head.results.contains(name) && !result.samples_ns.empty())
      verdicts.push_back(Screen(name, nullptr, true));
  }
  return verdicts;
}

// False if the change is neither clear nor large enough.
bool Decide(Finding& verdict, double threshold, double level, const BenchmarkFile& base,
            const BenchmarkFile& head) {
  const double tail = verdict.change.Tail();
  if (std::abs(verdict.change.value) <= threshold || std::min(tail, 1 - tail) >= level) return false;
  verdict.kind = verdict.change.value < 0      ? Finding::kImproved
                 : IsCalibration(verdict.name) ? Finding::kDrifted
                                               : Finding::kRegressed;
  verdict.note = CauseOfChange(base.results.at(verdict.name).label, head.results.at(verdict.name).label);
  return true;
}

double ErrorWithinRun(const BenchmarkResult& result) {
  const Estimate time_ns = TrimmedMean(result.samples_ns);
  return result.samples_ns.size() > 1 ? time_ns.error / time_ns.value : 0;
}

struct Rounds {
  std::vector<double> before_ns;
  std::vector<double> changes;
};

}  // namespace

std::vector<Finding> CompareFiles(const BenchmarkFile& base, const BenchmarkFile& head,
                                  const Thresholds& thresholds) {
  std::vector<Finding> verdicts = Pair(base, head);
  std::vector<double> deviations;
  for (const Finding& verdict : verdicts) {
    if (verdict.kind == Finding::kUnchanged) deviations.push_back(verdict.change.value);
  }
  if (deviations.empty()) return verdicts;
  const double middle = Median(deviations);
  for (double& deviation : deviations) deviation = std::abs(deviation - middle);
  const auto count = static_cast<double>(deviations.size());
  const bool few = deviations.size() < kEnoughForSpread;
  std::ranges::sort(deviations);
  const double spread = std::max(deviations[deviations.size() / 4] / kLowerQuartile, kAssumedNoise);
  const double own_degrees = few ? 0 : kQuartileEfficiency * count;
  const double degrees = kAssumedDegrees + own_degrees;
  const double noise =
      std::sqrt((kAssumedDegrees * kAssumedNoise * kAssumedNoise + own_degrees * spread * spread) / degrees);
  for (Finding& verdict : verdicts) {
    if (verdict.kind != Finding::kUnchanged) continue;
    verdict.change.error = std::hypot(noise, ErrorWithinRun(base.results.at(verdict.name)),
                                      ErrorWithinRun(head.results.at(verdict.name)));
    verdict.change.degrees = degrees;
    const double threshold = thresholds.For(verdict.name);
    if (!Decide(verdict, threshold, kFalseAlarms / count, base, head) && few &&
        verdict.change.value > threshold && verdict.change.Tail() < 10 * kFalseAlarms / count) {
      verdict.kind = Finding::kSuspect;
      verdict.note = "one run of each cannot tell this from noise; `compare --run` can";
    }
  }
  return verdicts;
}

std::vector<Finding> CompareInTurns(const RunSide& run, const Thresholds& thresholds,
                                    const std::function<bool()>& has_time) {
  std::map<std::string, Finding> verdicts;
  std::map<std::string, Rounds> open;
  std::vector<std::string> names;
  double level = 0;
  std::mt19937
      order;  // NOLINT(bugprone-random-generator-seed): it need only follow no rhythm of the machine's.
  bool head_first = false;
  for (size_t round = 1; round == 1 || !open.empty(); ++round) {
    head_first = round % 2 == 0 ? !head_first : order() % 2 == 0;
    std::array<BenchmarkFile, 2> files;
    for (const bool head : {head_first, !head_first}) files[head ? 1 : 0] = run(head, names);
    for (const Finding& verdict : Pair(files[0], files[1])) {
      if (round > 1 && !open.contains(verdict.name)) continue;
      verdicts[verdict.name] = verdict;
      if (round > 1 && verdict.kind == Finding::kNew)
        verdicts[verdict.name] = {
            .name = verdict.name, .kind = Finding::kSuspect, .note = "the base timed it only in some rounds"};
      open[verdict.name].before_ns.push_back(verdict.before_ns);
      open[verdict.name].changes.push_back(verdict.change.value);
      if (verdict.kind != Finding::kUnchanged) open.erase(verdict.name);
    }
    if (round == 1)
      level = kFalseAlarms / static_cast<double>(std::max<size_t>(open.size(), 1) * kLooks.size());

    const bool last = round == kLooks.back() || !has_time();
    std::erase_if(open, [&](const auto& entry) {
      Finding& verdict = verdicts[entry.first];
      if (entry.second.changes.size() < round) {
        verdict = Screen(entry.first, nullptr, true);
        return true;
      }
      if (!last && std::ranges::count(kLooks, round) == 0) return false;
      verdict.change = TrimmedMean(entry.second.changes);
      verdict.before_ns = Median(entry.second.before_ns);
      verdict.after_ns = verdict.before_ns * std::exp(verdict.change.value);
      const double threshold = thresholds.For(verdict.name);
      const auto rules_out = [&](double times) {
        return 1 - verdict.change.Tail(times * threshold) < kUnlikely;
      };
      if (Decide(verdict, threshold, level, files[0], files[1]) || rules_out(kClearedThresholds)) return true;
      if (last && (!rules_out(kHiddenThresholds) ||
                   (verdict.change.value > threshold && verdict.change.Tail() < kUnlikely))) {
        verdict.kind = Finding::kSuspect;
        verdict.note = "undecided after " + std::to_string(round) + " rounds";
      }
      return last;
    });
    names.clear();
    for (const auto& [name, rounds] : open) names.push_back(name);
  }
  std::vector<Finding> list;
  list.reserve(verdicts.size());
  for (auto& [name, verdict] : verdicts) list.push_back(std::move(verdict));
  return list;
}

}  // namespace hone
