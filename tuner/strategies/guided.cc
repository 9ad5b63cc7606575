#include "tuner/strategies/guided.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <unordered_set>

#include "search_spaces/arithmetic.h"
#include "tuner/strategies/encoder.h"
#include "tuner/strategies/frontier.h"
#include "tuner/strategies/surrogate.h"

namespace hone {
namespace {

constexpr int kLeastObservations = 3;
// With no prior, each first point is the farthest from the others of this many random ones.
constexpr int kStartingDraws = 5;
// The model is fitted to the best points and the latest, so that its cost does not grow with the run.
constexpr int kFittedBest = 64;
constexpr int kFittedLatest = 64;
constexpr int kParents = 3;
constexpr int kMostParents = 12;
// The first choices matter most, and cost the model least.
constexpr int kFirstPool = 600;
constexpr int kLeastPool = 192;
constexpr int kPoolPerProposal = 12;
constexpr int kFirstTrials = 48;
// After this many trials with no gain, every other batch looks elsewhere.
constexpr int kStall = 24;
constexpr double kLeastGain = 1.01;
// A point that the space's model thinks 1.5 times as costly lies about 0.8 away.
constexpr float kModelWeight = 2;
// Raising speeds to this power spreads out the best.
constexpr double kEmphasis = 1.6;

struct Located {
  Point point;
  std::vector<float> coordinates;
  double speed = 0;  // 1 / time; 0 if it failed
};

class Guided : public Strategy {
 public:
  Guided(Space& space, uint64_t seed)
      : frontier_(space, seed),
        random_(frontier_.random()),
        has_prior_(space.HasPrior()),
        encoder_(space, random_),
        surrogate_(encoder_.dimensions() + 1) {}

  std::vector<Candidate> Propose(int count) override {
    std::vector<Candidate> candidates;
    const auto add = [&](std::optional<Candidate> candidate) {
      if (candidate) candidates.push_back(std::move(*candidate));
      return candidate.has_value();
    };
    add(frontier_.Take(ChoosePreferred));
    if (Count(observed_) >= (has_prior_ ? 2 : 1) * kLeastObservations) {
      const std::vector<const Located*> fitted = Fitted();
      // With no prior it explores from the start, and a stall sends it back to what it has found.
      const bool switched = Count(observed_) - last_gain_ >= kStall && ++stalled_batches_ % 2 == 0;
      const Aim aim = has_prior_ == switched ? Aim::kExplore : Aim::kImprove;
      const int size = std::max(Count(observed_) < kFirstTrials && !has_prior_ ? kFirstPool : kLeastPool,
                                kPoolPerProposal * count);
      std::vector<Located> pool = Pool(fitted, size, switched ? kMostParents : kParents);
      for (Candidate& candidate : Promising(fitted, std::move(pool), count - Count(candidates), aim))
        add(std::move(candidate));
    }
    for (int tries = 0; Count(candidates) < count && tries < 4 * count; ++tries)
      add(has_prior_ ? frontier_.Take(NearPreferred(0.25)) : TakeFarthest());
    while (Count(candidates) < count && add(frontier_.TakeAtRandom())) {
    }
    return candidates;
  }

  bool Descends() const override { return true; }

  std::vector<Candidate> ProposeNeighbours(int count) override {
    if (observed_.empty()) return {};
    const std::vector<const Located*> fitted = Fitted();
    const Chooser as_best = Follow(fitted[0]->point);
    std::vector<Choice> changes;
    Locate([&](const Knob& knob) {
      for (const int64_t value : knob.values) changes.push_back({std::string(knob.name), value});
      return as_best(knob);
    });
    std::vector<Located> pool;
    for (const Choice& change : changes)
      AddIfNew([&](const Knob& knob) { return knob.name == change.knob ? change.value : as_best(knob); },
               pool);
    return Promising(fitted, std::move(pool), count, Aim::kDescend);
  }

  void Observe(const Point& point, std::optional<double> time_ns) override {
    frontier_.Visit(point);
    if (std::optional<Located> located = Locate(Follow(point))) {
      located->speed = time_ns ? 1 / *time_ns : 0;
      if (located->speed > kLeastGain * speed_to_beat_) {
        speed_to_beat_ = located->speed;
        last_gain_ = Count(observed_);
      }
      observed_.push_back(std::move(*located));
    }
  }

 private:
  bool Chance(double probability) { return static_cast<double>(random_() >> 11) * 0x1p-53 < probability; }

  std::optional<Located> Locate(const Chooser& choose) {
    Located located{{}, std::vector<float>(encoder_.dimensions() + 1)};
    const Verdict verdict = frontier_.space().Walk(Recording(choose, located.point), nullptr);
    if (!verdict.broken_constraint.empty()) return std::nullopt;
    for (const Choice& choice : located.point)
      encoder_.Encode(choice.knob, choice.value, located.coordinates);
    if (first_cost_ == 0) first_cost_ = verdict.modelled_cost;
    located.coordinates.back() =
        kModelWeight * static_cast<float>(std::log(verdict.modelled_cost / first_cost_));
    return located;
  }

  void AddIfNew(const Chooser& choose, std::vector<Located>& pool) {
    if (pool.empty()) pooled_.clear();
    std::optional<Located> located = Locate(choose);
    if (located && !frontier_.Visited(located->point) &&
        pooled_.insert(Frontier::Fingerprint(located->point)).second)
      pool.push_back(std::move(*located));
  }

  std::optional<Candidate> TakeFarthest() {
    std::vector<Located> pool;
    for (int draw = 0; draw < kStartingDraws; ++draw) AddIfNew(ChooseAtRandom(random_), pool);
    const auto clearance = [&](const Located& located) {
      const auto square = [](float a, float b) { return (a - b) * (a - b); };
      float least = INFINITY;
      for (const Located& other : observed_) {
        least = std::min(least, std::inner_product(located.coordinates.begin(), located.coordinates.end(),
                                                   other.coordinates.begin(), 0.0F, std::plus(), square));
      }
      return least;
    };
    return pool.empty() ? std::nullopt
                        : frontier_.Take(Follow(std::ranges::max_element(pool, {}, clearance)->point));
  }

  // Another value: for an ordered knob, usually one next to `current`.
  int64_t Other(const Knob& knob, int64_t current) {
    const int64_t count = std::ssize(knob.values);
    if (count == 1) return current;
    const int64_t at = std::ranges::find(knob.values, current) - knob.values.begin();
    if (!knob.ordered || !has_prior_ || Chance(0.4))
      return knob.values[(at + 1 + random_() % (count - 1)) % count];
    return knob.values[at + 1 < count && (at == 0 || Chance(0.5)) ? at + 1 : at - 1];
  }

  Chooser NearPreferred(double change) {
    return [this, change](const Knob& knob) {
      return Chance(change) ? Other(knob, knob.preferred) : knob.preferred;
    };
  }

  // Changes a few knobs. The later ones keep their values, or sometimes go back to what the space prefers
  // now, since a good tile for one register shape is a poor one for another.
  Chooser Mutation(const Point& parent) {
    std::array<size_t, 4> changed{};
    changed.fill(random_() % parent.size());
    for (size_t i = 1; i < changed.size() && Chance(has_prior_ ? 0.4 : 0.6); ++i)
      changed[i] = random_() % parent.size();
    return [this, changed, inherit = Follow(parent), forget = has_prior_ && Chance(0.3) ? 0.7 : 0.0,
            asked = size_t{0}](const Knob& knob) mutable {
      const size_t position = asked++;
      if (std::ranges::count(changed, position) > 0) return Other(knob, inherit(knob));
      return position > changed[0] && Chance(forget) ? knob.preferred : inherit(knob);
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

  std::vector<Located> Pool(const std::vector<const Located*>& fitted, int size, int most_parents) {
    std::vector<Located> pool;
    for (int walk = 0; walk < size; ++walk) {
      // The lesser of two draws favours the better parents.
      const uint64_t parents = std::min(Count(fitted), most_parents);
      const uint64_t first_draw = random_() % parents;
      const Point& parent = fitted[std::min(first_draw, random_() % parents)]->point;
      if (!parent.empty() && walk % (has_prior_ ? 4 : 2) != 0) {
        AddIfNew(Mutation(parent), pool);
      } else {
        AddIfNew(has_prior_ ? NearPreferred(walk % 8 == 0 ? 0.6 : 0.25) : ChooseAtRandom(random_), pool);
      }
    }
    return pool;
  }

  std::vector<Candidate> Promising(const std::vector<const Located*>& fitted, std::vector<Located> pool,
                                   int count, Aim aim) {
    const auto working =
        std::ranges::count_if(fitted, [](const Located* located) { return located->speed > 0; });
    if (pool.empty() || working < 2) return {};

    // Failures, and the very slow, count as merely poor: how poor says nothing about where the best is.
    const double floor = fitted[working - 1 - working / 4]->speed;
    std::vector<float> known;
    std::vector<double> scores;
    for (const Located* located : fitted) {
      known.insert(known.end(), located->coordinates.begin(), located->coordinates.end());
      scores.push_back(std::pow(std::max(located->speed, floor) / fitted[0]->speed, kEmphasis));
    }
    std::vector<float> unknown;
    for (const Located& located : pool)
      unknown.insert(unknown.end(), located.coordinates.begin(), located.coordinates.end());
    std::vector<Candidate> candidates;
    for (const int i : surrogate_.Choose(known, scores, unknown, count, aim)) {
      if (std::optional<Candidate> candidate = frontier_.Take(Follow(pool[i].point)))
        candidates.push_back(std::move(*candidate));
    }
    return candidates;
  }

  Frontier frontier_;
  std::mt19937_64& random_;
  const bool has_prior_;
  Encoder encoder_;
  Surrogate surrogate_;
  std::vector<Located> observed_;
  std::unordered_set<uint64_t> pooled_;  // the points of the pool being filled
  double first_cost_ = 0;
  double speed_to_beat_ = 0;
  int last_gain_ = 0;  // a position in `observed_`
  int stalled_batches_ = 0;
};

}  // namespace

std::unique_ptr<Strategy> MakeGuidedStrategy(Space& space, uint64_t seed) {
  return std::make_unique<Guided>(space, seed);
}

}  // namespace hone
