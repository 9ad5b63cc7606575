#include "hone/search.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "search_spaces/arithmetic.h"
#include "search_spaces/grid.h"
#include "tuner/strategies/strategy.h"

namespace hone::search {
namespace {

Grid GridOf(const std::vector<Parameter>& parameters, const std::vector<Constraint>& constraints) {
  Grid grid{.schedule = [](const Positions& /*positions*/) { return std::string(); }};
  std::map<std::string, int> numbers;
  for (const auto& [name, values, ordered] : parameters) {
    if (values.empty() || !numbers.emplace(name, Count(numbers)).second)
      Fail("parameter '{}' has no values, or occurs twice", name);
    const std::set<int64_t> distinct(values.begin(), values.end());
    grid.dimensions.push_back({name,
                               {distinct.begin(), distinct.end()},
                               static_cast<int>(std::distance(distinct.begin(), distinct.find(values[0]))),
                               ordered});
  }
  for (const Constraint& constraint : constraints) {
    std::map<int, Grid::Dimension> read;
    std::set<int> used;
    for (const std::string& name : constraint.parameters) {
      if (!numbers.contains(name)) Fail("constraint '{}' names no parameter '{}'", constraint.name, name);
      read[numbers[name]] = grid.dimensions[numbers[name]];
      used.insert(numbers[name]);
    }
    const auto holds = [&constraint, read](const Positions& positions) {
      Configuration configuration;
      for (const auto& [number, dimension] : read)
        configuration[dimension.name] = dimension.values[positions[number]];
      return constraint.holds(configuration);
    };
    grid.constraints.push_back({constraint.name, {used.begin(), used.end()}, holds});
  }
  return grid;
}

}  // namespace

Result Minimize(const std::vector<Parameter>& parameters, const std::vector<Constraint>& constraints,
                const Cost& cost, const Options& options) {
  if (parameters.empty()) Fail("the space has no parameter");
  GridSpace space(GridOf(parameters, constraints));
  const std::unique_ptr<Strategy> strategy = MakeStrategy(options.strategy, space, options.seed);
  Result result;
  while (std::ssize(result.trials) < options.trials) {
    const std::vector<Candidate> proposed = strategy->Propose(1);
    if (proposed.empty()) break;
    Trial& trial = result.trials.emplace_back();
    for (const Choice& choice : proposed[0].point) trial.configuration[choice.knob] = choice.value;
    trial.cost = cost(trial.configuration);
    if (trial.cost && !std::isfinite(*trial.cost)) trial.cost.reset();
    if (trial.cost && *trial.cost <= 0) Fail("a cost is {}, but must be positive", *trial.cost);
    strategy->Observe(proposed[0].point, trial.cost);
    if (trial.cost && (!result.best || trial.cost < result.best->cost)) result.best = trial;
  }
  return result;
}

}  // namespace hone::search
