#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "search_spaces/space.h"

namespace hone {

// Proposes points and learns their times. It never compiles, times or stores.
class Strategy {
 public:
  virtual ~Strategy() = default;

  // Up to `count` points that it has neither proposed nor observed. None means that the space is used
  // up. Throws Error, naming the constraint, if the space has no valid point at all.
  virtual std::vector<Candidate> Propose(int count) = 0;

  // The same, of the points one change away from the fastest, the most promising first. A strategy that has
  // this last descent may be stopped once it converges; the others are baselines, and run as long as they
  // may.
  virtual bool Descends() const { return false; }
  virtual std::vector<Candidate> ProposeNeighbours(int /*count*/) { return {}; }

  // No time means that the point failed. The point may come from an earlier run.
  virtual void Observe(const Point& point, std::optional<double> time_ns) = 0;
};

// The default first.
std::vector<std::string> StrategyNames();

// `space` must outlive it. Throws Error for an unknown name.
std::unique_ptr<Strategy> MakeStrategy(const std::string& name, Space& space, uint64_t seed);

}  // namespace hone
