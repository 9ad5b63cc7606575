#pragma once

#include <map>
#include <random>
#include <unordered_set>

#include "search_spaces/space.h"

namespace hone {

// The points of a space that are not yet visited. Taking one visits it.
class Frontier {
 public:
  Frontier(Space& space, uint64_t seed) : space_(space), random_(seed) {}

  Space& space() { return space_; }
  std::mt19937_64& random() { return random_; }

  void Visit(const Point& point) { visited_.insert(Fingerprint(point)); }
  bool Visited(const Point& point) const { return visited_.contains(Fingerprint(point)); }

  // The point that `choose` leads to, unless it is invalid or visited.
  std::optional<Candidate> Take(const Chooser& choose);
  // These give nothing once no point is left, and throw Error if there never was a valid one.
  std::optional<Candidate> TakeAtRandom();
  std::optional<Candidate> TakeInOrder();

  // Up to `count` points: the preferred one if it is unvisited, then what `next` takes until it gives
  // nothing.
  std::vector<Candidate> TakeBatch(int count, const std::function<std::optional<Candidate>()>& next);

  static uint64_t Fingerprint(const Point& point);

 private:
  Space& space_;
  std::mt19937_64 random_;
  std::unordered_set<uint64_t> visited_;
  Odometer odometer_;
  bool enumerated_ = false;
  std::map<std::string, int64_t, std::less<>> broken_;  // how often each constraint ended a walk
};

}  // namespace hone
