#include "tuner/strategies/frontier.h"

#include <algorithm>

#include "search_spaces/error.h"

namespace hone {
namespace {

// Random walks that find nothing new before the rest of the space is taken in order.
constexpr int kMostRandomMisses = 2'000;
// Invalid points in a row after which a space too large to enumerate counts as used up.
constexpr int kMostInvalidInARow = 200'000;

}  // namespace

uint64_t Frontier::Fingerprint(const Point& point) {
  std::string bytes;
  for (const Choice& choice : point)
    bytes.append(choice.knob).append(reinterpret_cast<const char*>(&choice.value), sizeof choice.value);
  return std::hash<std::string>()(bytes);
}

std::optional<Candidate> Frontier::Take(const Chooser& choose) {
  Candidate candidate;
  const std::string_view broken = space_.Walk(Recording(choose, candidate.point), nullptr).broken_constraint;
  if (!broken.empty()) ++broken_[std::string(broken)];
  if (!broken.empty() || !visited_.insert(Fingerprint(candidate.point)).second) return std::nullopt;
  space_.Walk(Follow(candidate.point), &candidate.schedule);
  return candidate;
}

std::vector<Candidate> Frontier::TakeBatch(int count, const std::function<std::optional<Candidate>()>& next) {
  std::vector<Candidate> candidates;
  if (std::optional<Candidate> preferred = Take(ChoosePreferred)) candidates.push_back(std::move(*preferred));
  while (std::ssize(candidates) < count) {
    std::optional<Candidate> candidate = next();
    if (!candidate) break;
    candidates.push_back(std::move(*candidate));
  }
  return candidates;
}

std::optional<Candidate> Frontier::TakeAtRandom() {
  for (int misses = 0; misses < kMostRandomMisses && !enumerated_; ++misses) {
    if (std::optional<Candidate> candidate = Take(ChooseAtRandom(random_))) return candidate;
  }
  return TakeInOrder();
}

std::optional<Candidate> Frontier::TakeInOrder() {
  for (size_t misses = 0; !enumerated_ && misses < kMostInvalidInARow + visited_.size(); ++misses) {
    std::optional<Candidate> candidate = Take(odometer_.Current());
    enumerated_ = !odometer_.Advance();
    if (candidate) return candidate;
  }
  if (!visited_.empty()) return std::nullopt;
  const auto worst = std::ranges::max_element(broken_, {}, [](const auto& entry) { return entry.second; });
  Fail("the search space has no valid point{}; the constraint broken most often is: {}",
       enumerated_ ? "" : " among those tried", worst->first);
}

}  // namespace hone
