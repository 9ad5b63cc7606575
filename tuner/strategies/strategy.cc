#include "tuner/strategies/strategy.h"

#include "search_spaces/error.h"
#include "search_spaces/text.h"
#include "tuner/strategies/frontier.h"
#include "tuner/strategies/genetic.h"
#include "tuner/strategies/guided.h"

namespace hone {
namespace {

// Takes points as they come, starting with the preferred one.
class Unguided : public Strategy {
 public:
  using Next = std::optional<Candidate> (Frontier::*)();

  Unguided(Space& space, uint64_t seed, Next next) : frontier_(space, seed), next_(next) {}

  std::vector<Candidate> Propose(int count) override {
    return frontier_.TakeBatch(count, [&] { return (frontier_.*next_)(); });
  }

  void Observe(const Point& point, std::optional<double> /*time_ns*/) override { frontier_.Visit(point); }

 private:
  Frontier frontier_;
  Next next_;
};

}  // namespace

std::vector<std::string> StrategyNames() { return {"guided", "random", "exhaustive", "genetic"}; }

std::unique_ptr<Strategy> MakeStrategy(const std::string& name, Space& space, uint64_t seed) {
  if (name == "guided") return MakeGuidedStrategy(space, seed);
  if (name == "genetic") return MakeGeneticStrategy(space, seed);
  if (name == "random") return std::make_unique<Unguided>(space, seed, &Frontier::TakeAtRandom);
  if (name == "exhaustive") return std::make_unique<Unguided>(space, seed, &Frontier::TakeInOrder);
  Fail("unknown strategy '{}'; the strategies are {}", name, Join(StrategyNames()));
}

}  // namespace hone
