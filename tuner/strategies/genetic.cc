#include "tuner/strategies/genetic.h"

#include <algorithm>
#include <map>

#include "tuner/strategies/frontier.h"

namespace hone {
namespace {

constexpr size_t kPopulation = 20;
constexpr int kMutationOdds = 10;
constexpr int kMostBarrenTries = 50;

class Genetic : public Strategy {
 public:
  Genetic(Space& space, uint64_t seed) : frontier_(space, seed), random_(frontier_.random()) {}

  std::vector<Candidate> Propose(int count) override {
    return frontier_.TakeBatch(count, [&] {
      for (int tries = 0; population_.size() == kPopulation && tries < kMostBarrenTries; ++tries) {
        if (std::optional<Candidate> child = Breed()) return child;
      }
      return frontier_.TakeAtRandom();
    });
  }

  void Observe(const Point& point, std::optional<double> time_ns) override {
    frontier_.Visit(point);
    if (time_ns) population_.emplace(*time_ns, point);
    if (population_.size() > kPopulation) population_.erase(std::prev(population_.end()));
  }

 private:
  // The faster of two.
  const Point& Parent() {
    return std::next(population_.begin(), std::min(random_() % kPopulation, random_() % kPopulation))->second;
  }

  std::optional<Candidate> Breed() {
    const Chooser mother = Follow(Parent());
    const Chooser father = Follow(Parent());
    const Chooser mutation = ChooseAtRandom(random_);
    return frontier_.Take([&](const Knob& knob) {
      if (random_() % kMutationOdds == 0) return mutation(knob);
      return random_() % 2 == 0 ? mother(knob) : father(knob);
    });
  }

  Frontier frontier_;
  std::mt19937_64& random_;
  std::multimap<double, Point> population_;
};

}  // namespace

std::unique_ptr<Strategy> MakeGeneticStrategy(Space& space, uint64_t seed) {
  return std::make_unique<Genetic>(space, seed);
}

}  // namespace hone
