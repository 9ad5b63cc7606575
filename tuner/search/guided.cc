#include "tuner/search/guided.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "search_spaces/arithmetic.h"
#include "tuner/search/encoder.h"
#include "tuner/search/frontier.h"
#include "tuner/search/surrogate.h"

namespace hone {
namespace {

constexpr int kLeastObservations = 6;
// The model is fitted to the best points and the latest, so that its cost does not grow with the run.
constexpr int kFittedBest = 96;
constexpr int kFittedLatest = 96;
constexpr int kParents = 8;
constexpr int kLeastPool = 256;
constexpr int kPoolPerProposal = 12;
// A point that the space's model thinks 1.5 times as costly lies about 0.8 away.
constexpr float kModelWeight = 2;

struct Located {
  Point point;
  std::vector<float> coordinates;
  double speed = 0;  // 1 / time; 0 if it failed
};

class Guided : public Strategy {
 public:
  Guided(Space& space, uint64_t seed)
      : frontier_(space, seed), random_(frontier_.random()), encoder_(space, random_) {}

  std::vector<Candidate> Propose(int count) override {
    std::vector<Candidate> candidates;
    const auto add = [&](std::optional<Candidate> candidate) {
      if (candidate) candidates.push_back(std::move(*candidate));
      return candidate.has_value();
    };
    add(frontier_.Take(ChoosePreferred));
    if (Count(observed_) >= kLeastObservations) {
      for (const Point& point : Promising(count - Count(candidates))) add(frontier_.Take(Follow(point)));
    }
    for (int tries = 0; Count(candidates) < count && tries < 4 * count; ++tries)
      add(frontier_.Take(NearPreferred(0.25)));
    while (Count(candidates) < count && add(frontier_.TakeAtRandom())) {
    }
    return candidates;
  }

  void Observe(const Point& point, std::optional<double> time_ns) override {
    frontier_.Visit(point);
    if (std::optional<Located> located = Locate(Follow(point))) {
      located->speed = time_ns ? 1 / *time_ns : 0;
      observed_.push_back(std::move(*located));
    }
  }

 private:
  bool Chance(double probability) { return static_cast<double>(random_() >> 11) * 0x1p-53 < probability; }

  std::optional<Located> Locate(const Chooser& choose) {
    Located located{{}, std::vector<float>(encoder_.dimensions() + 1)};
    const Verdict verdict = frontier_.space().Walk(Recording(choose, located.point), nullptr);
    if (!verdict.broken_constraint.empty()) return std::nullopt;
    encoder_.Encode(located.point, located.coordinates);
    if (first_cost_ == 0) first_cost_ = verdict.modelled_cost;
    located.coordinates.back() =
        kModelWeight * static_cast<float>(std::log(verdict.modelled_cost / first_cost_));
    return located;
  }

  // Another value: for an ordered knob, usually one next to `current`.
  int64_t Other(const Knob& knob, int64_t current) {
    const int64_t count = std::ssize(knob.values);
    const int64_t at = std::ranges::find(knob.values, current) - knob.values.begin();
    if (!knob.ordered || Chance(0.4)) return knob.values[(at + 1 + random_() % (count - 1)) % count];
    return knob.values[at + 1 < count && (at == 0 || Chance(0.5)) ? at + 1 : at - 1];
  }

  Chooser NearPreferred(double change) {
    return [this, change](const Knob& knob) {
      return Chance(change) ? Other(knob, knob.preferred) : knob.preferred;
    };
  }

  // Changes one or two knobs. The later ones keep their values, or sometimes go back to what the space
  // prefers now, since a good tile for one register shape is a poor one for another.
  Chooser Mutation(const Point& parent) {
    const size_t first = random_() % parent.size();
    const size_t second = Chance(0.5) ? first : random_() % parent.size();
    return [this, first, second, inherit = Follow(parent), forget = Chance(0.3) ? 0.7 : 0.0,
            asked = size_t{0}](const Knob& knob) mutable {
      const size_t position = asked++;
      if (position == first || position == second) return Other(knob, inherit(knob));
      return position > first && Chance(forget) ? knob.preferred : inherit(knob);
    };
  }

  // The fastest first.
  std::vector<const Located*> Fitted() const {
    std::vector<const Located*> fitted;
    fitted.reserve(observed_.size());
    for (const Located& located : observed_) fitted.push_back(&located);
    const auto older = std::span(fitted).first(std::max(Count(fitted) - kFittedLatest, 0));
    const auto kept = older.begin() + std::min(Count(older), kFittedBest);
    std::ranges::nth_element(older, kept, std::greater(), &Located::speed);
    fitted.erase(fitted.begin() + (kept - older.begin()), fitted.begin() + Count(older));
    std::ranges::stable_sort(fitted, std::greater(), &Located::speed);
    return fitted;
  }

  std::vector<Located> Pool(const std::vector<const Located*>& fitted, int size) {
    std::vector<Located> pool;
    std::unordered_set<uint64_t> pooled;
    for (int walk = 0; walk < size; ++walk) {
      // The lesser of two draws favours the better parents.
      const uint64_t parents = std::min(Count(fitted), kParents);
      const Point& parent = fitted[std::min(random_() % parents, random_() % parents)]->point;
      const bool explores = parent.empty() || walk % 4 == 0;
      std::optional<Located> located =
          Locate(explores ? NearPreferred(walk % 8 == 0 ? 0.6 : 0.25) : Mutation(parent));
      if (located && !frontier_.Visited(located->point) &&
          pooled.insert(Frontier::Fingerprint(located->point)).second) {
        pool.push_back(std::move(*located));
      }
    }
    return pool;
  }

  std::vector<Point> Promising(int count) {
    const std::vector<const Located*> fitted = Fitted();
    std::vector<Located> pool = Pool(fitted, std::max(kLeastPool, kPoolPerProposal * count));
    const auto working =
        std::ranges::count_if(fitted, [](const Located* located) { return located->speed > 0; });
    if (pool.empty() || working == 0) return {};

    // Failures, and the very slow, count as merely poor: how poor says nothing about where the best is.
    const double floor = fitted[working * 4 / 5]->speed;
    std::vector<float> known;
    std::vector<double> scores;
    for (const Located* located : fitted) {
      known.insert(known.end(), located->coordinates.begin(), located->coordinates.end());
      scores.push_back(std::max(located->speed, floor) / fitted[0]->speed);
    }
    std::vector<float> unknown;
    for (const Located& located : pool)
      unknown.insert(unknown.end(), located.coordinates.begin(), located.coordinates.end());
    const int dimensions = encoder_.dimensions() + 1;
    std::vector<Point> points;
    for (const int i : ChooseByExpectedImprovement({known, dimensions}, scores, {unknown, dimensions}, count))
      points.push_back(std::move(pool[i].point));
    return points;
  }

  Frontier frontier_;
  std::mt19937_64& random_;
  Encoder encoder_;
  std::vector<Located> observed_;
  double first_cost_ = 0;
};

}  // namespace

std::unique_ptr<Strategy> MakeGuidedStrategy(Space& space, uint64_t seed) {
  return std::make_unique<Guided>(space, seed);
}

}  // namespace hone
