#include "tuner/search/encoder.h"

#include <algorithm>

#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

constexpr int kSurveyWalks = 128;
// Two different values of an unordered knob then lie 0.7 apart.
constexpr float kKindWeight = 0.5F;

}  // namespace

Encoder::Encoder(Space& space, std::mt19937_64& random) {
  const Chooser at_random = ChooseAtRandom(random);
  for (int walk = 0; walk < kSurveyWalks; ++walk) {
    const auto survey = [&](const Knob& knob) {
      Slot& slot = slots_[std::string(knob.name)];
      slot.ordered = knob.ordered;
      std::vector<int64_t> merged;
      std::ranges::set_union(slot.values, knob.values, std::back_inserter(merged));
      slot.values = std::move(merged);
      return walk == 0 ? knob.preferred : at_random(knob);
    };
    space.Walk(survey, nullptr);
  }
  for (auto& [name, slot] : slots_) {
    slot.first = dimensions_;
    dimensions_ += slot.ordered ? 1 : Count(slot.values);
  }
}

void Encoder::Encode(const Point& point, std::span<float> coordinates) const {
  std::ranges::fill(coordinates, 0);
  for (const Choice& choice : point) {
    const auto found = slots_.find(choice.knob);
    if (found == slots_.end()) continue;
    const Slot& slot = found->second;
    const int last = Count(slot.values) - 1;
    const int rank = std::min(
        static_cast<int>(std::ranges::lower_bound(slot.values, choice.value) - slot.values.begin()), last);
    if (slot.ordered) {
      coordinates[slot.first] = static_cast<float>(rank) / static_cast<float>(last);
    } else {
      coordinates[slot.first + rank] = kKindWeight;
    }
  }
}

}  // namespace hone
