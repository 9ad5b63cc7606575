#include "tuner/measure/race.h"

#include <algorithm>
#include <array>
#include <map>

#include "results/records.h"
#include "search_spaces/arithmetic.h"
#include "tuner/measure/statistics.h"

namespace hone {
namespace {

// After n rounds a runner stays in only if its best sample is within this factor of the leader's time.
constexpr auto kPatience = std::to_array({1.4, 1.15, 1.08, 1.05, 1.03, 1.02, 1.02});
// A contender is sampled for about this long, in as many rounds as that allows, and at least two.
constexpr double kContenderNs = 30e6;
constexpr double kMostFlattery = 1.2;

constexpr int kMostHeatRounds = 12;
constexpr int kLeastFinalRounds = 4;
constexpr int kMostFinalRounds = 60;
// A smaller gain is within what code placement alone changes.
constexpr double kLeastGain = 0.005;

// Samples in rounds, each starting with another runner. A runner with an invalid time drops out.
class Rounds {
 public:
  Rounds(const Track& track, std::vector<int> field) : track_(track), field_(std::move(field)) {}

  void Run() {
    for (int i = 0; i < Count(field_); ++i) {
      const int runner = field_[(i + count_) % Count(field_)];
      samples_[runner].push_back(track_.sample_ns(runner));
    }
    ++count_;
    Drop([&](int runner) { return !IsValidTime(samples_[runner].back()) && samples_.erase(runner) > 0; });
  }

  // Runs at least `least` rounds, and up to `most` while another fits in `share` of the time left.
  void RunFor(double share, int least, int most) {
    const double start = track_.seconds_left();
    for (int round = 0; round < most; ++round) {
      const double spent = start - track_.seconds_left();
      if (round >= least && spent * (round + 1) > share * start * round) return;
      Run();
    }
  }

  void Drop(const std::function<bool(int)>& out) { std::erase_if(field_, out); }
  int count() const { return count_; }
  const std::vector<int>& field() const { return field_; }
  bool Valid(std::optional<int> runner) const { return runner && samples_.contains(*runner); }
  const std::vector<double>& samples(int runner) const { return samples_.at(runner); }

 private:
  const Track& track_;
  std::vector<int> field_;
  std::map<int, std::vector<double>> samples_;
  int count_ = 0;
};

// Disturbances only add time, so of one or two samples the least says most.
double TimeOf(std::span<const double> samples) {
  return samples.size() > 2 ? Median({samples.begin(), samples.end()}) : *std::ranges::min_element(samples);
}

// Halves the field until one is left.
std::optional<int> RunHeats(const Track& track, std::vector<int> challengers) {
  Rounds rounds(track, std::move(challengers));
  while (rounds.field().size() > 1) {
    rounds.RunFor(0.25, 1, kMostHeatRounds);
    std::vector<int> ranked = rounds.field();
    if (ranked.empty()) break;
    const std::vector<double>& pace = rounds.samples(ranked[0]);
    std::ranges::stable_sort(ranked, {},
                             [&](int runner) { return PairedRatio(rounds.samples(runner), pace); });
    ranked.resize(track.seconds_left() > 0 ? CeilDiv(Count(ranked), 2) : 1);
    rounds.Drop([&](int runner) { return std::ranges::count(ranked, runner) == 0; });
  }
  return rounds.field().empty() ? std::nullopt : std::optional(rounds.field()[0]);
}

}  // namespace

Race RunRace(const Track& track, int anchor, const std::vector<int>& runners, double best_ratio) {
  std::vector<int> field = runners;
  if (std::ranges::count(field, anchor) == 0) field.push_back(anchor);
  Rounds rounds(track, std::move(field));
  for (rounds.Run(); rounds.Valid(anchor) && rounds.count() <= Count(kPatience); rounds.Run()) {
    double leader_ns = best_ratio * TimeOf(rounds.samples(anchor));
    for (const int runner : rounds.field()) leader_ns = std::min(leader_ns, TimeOf(rounds.samples(runner)));
    if (rounds.count() >= 2 && (leader_ns * rounds.count() > kContenderNs || track.seconds_left() <= 0))
      break;
    const double limit_ns = leader_ns * kPatience[rounds.count() - 1];
    rounds.Drop([&](int runner) {
      return runner != anchor && *std::ranges::min_element(rounds.samples(runner)) > limit_ns;
    });
  }

  Race race{std::vector<RaceResult>(runners.size()),
            rounds.Valid(anchor) ? TimeOf(rounds.samples(anchor)) : 0};
  for (size_t i = 0; i < runners.size(); ++i) {
    if (!rounds.Valid(anchor) || !rounds.Valid(runners[i])) continue;
    const std::vector<double>& samples = rounds.samples(runners[i]);
    // A disturbed anchor flatters every runner, so a large gain over it must show in their best samples too.
    const double of_bests = std::ranges::min(samples) / std::ranges::min(rounds.samples(anchor));
    race.results[i] = {std::max(TimeOf(samples) / race.anchor_ns, std::min(of_bests, 1.0) / kMostFlattery),
                       Count(samples)};
  }
  return race;
}

Final RunFinal(const Track& track, std::vector<int> challengers, std::optional<int> holder,
               std::optional<int> baseline) {
  const std::optional<int> challenger = RunHeats(track, std::move(challengers));
  std::vector<int> field;
  for (const std::optional<int> runner : {challenger, holder, baseline}) {
    if (runner && std::ranges::count(field, *runner) == 0) field.push_back(*runner);
  }
  Rounds rounds(track, std::move(field));
  rounds.RunFor(1, kLeastFinalRounds, kMostFinalRounds);

  Final final;
  for (const std::optional<int> runner : {holder, baseline, challenger}) {
    if (!runner || !rounds.Valid(runner)) continue;
    if (runner == baseline) final.baseline_ns = Median(rounds.samples(*runner));
    if (final.winner < 0 || (runner == challenger &&
                             SignificantlyFaster(rounds.samples(*runner), final.samples_ns, kLeastGain))) {
      final.winner = *runner;
      final.samples_ns = rounds.samples(*runner);
    }
  }
  return final;
}

}  // namespace hone
