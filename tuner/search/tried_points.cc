#include "tuner/search/tried_points.h"

#include "tuner/strategies/frontier.h"

namespace hone {

void TriedPoints::Add(const Candidate& candidate) {
  // A stored point may lack its preferred answers, or be no point of this space.
  const std::optional<Candidate> whole = Realize(space_, Follow(candidate.point));
  if (whole && whole->schedule == candidate.schedule)
    fingerprints_.insert(Frontier::Fingerprint(whole->point));
}

SearchCoverage TriedPoints::Coverage(bool ran_out) const {
  const SpaceSize size = space_.Size();
  const int64_t tried = std::ssize(fingerprints_);
  return {tried, size, size.exact ? static_cast<double>(tried) >= size.points : ran_out};
}

}  // namespace hone
