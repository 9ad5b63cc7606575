#pragma once

#include <cstdint>
#include <unordered_set>

#include "search_spaces/space.h"

namespace hone {

// How much of its space an exhaustive search has tried, in this run and earlier ones.
struct SearchCoverage {
  int64_t tried = 0;
  SpaceSize size;
  bool complete = false;
};

// Counts the distinct points of a space that have been tried.
class TriedPoints {
 public:
  // `space` must outlive it.
  explicit TriedPoints(Space& space) : space_(space) {}

  void Add(const Candidate& candidate);
  // `ran_out` says that the strategy has no point left, which decides where the space is too large to count.
  SearchCoverage Coverage(bool ran_out) const;

 private:
  Space& space_;
  std::unordered_set<uint64_t> fingerprints_;
};

}  // namespace hone
