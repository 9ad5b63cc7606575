#include "tuner/strategies/encoder.h"

#include <algorithm>
#include <bit>

#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

constexpr int kSurveyWalks = 128;
// How far apart the ends of each kind of coordinate lie; those of a rank, 1.
constexpr float kSwitchSpan = 0.5F;
constexpr float kKindSpan = 0.5F;
constexpr float kTwosSpan = 0.55F;
constexpr size_t kLeastValuesForTwos = 5;

std::vector<std::vector<float>> Features(const std::vector<int64_t>& values, bool ordered) {
  std::vector<std::vector<float>> features;
  const auto add = [&](float span, const std::function<int(int rank)>& measure) {
    std::vector<float> feature(values.size());
    for (int rank = 0; rank < Count(values); ++rank) feature[rank] = static_cast<float>(measure(rank));
    const auto [low, high] = std::ranges::minmax(feature);
    for (float& coordinate : feature) coordinate = span * ((coordinate - low) / (high - low) - 0.5F);
    if (high > low) features.push_back(std::move(feature));
  };
  if (!ordered && values.size() > 2) {
    for (int kind = 0; kind < Count(values); ++kind)
      add(kKindSpan, [&](int rank) { return rank == kind ? 1 : 0; });
    return features;
  }
  add(values.size() == 2 ? kSwitchSpan : 1, [](int rank) { return rank; });
  // Hardware favours multiples of powers of two. Among the powers alone, the rank says the same.
  const auto twos = [](int64_t value) {
    return value == 0 ? 0 : std::countr_zero(static_cast<uint64_t>(value));
  };
  const auto is_power = [&](int64_t value) { return value >> twos(value) <= 1; };
  if (values.size() >= kLeastValuesForTwos && !std::ranges::all_of(values, is_power))
    add(kTwosSpan, [&](int rank) { return twos(values[rank]); });
  return features;
}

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
    dimensions_ += Count(slot.features = Features(slot.values, slot.ordered));
  }
}

void Encoder::Encode(std::string_view knob, int64_t value, std::span<float> coordinates) const {
  const auto found = slots_.find(knob);
  if (found == slots_.end()) return;
  const Slot& slot = found->second;
  const auto rank = std::lower_bound(slot.values.begin(), slot.values.end() - 1, value) - slot.values.begin();
  for (int i = 0; i < Count(slot.features); ++i) coordinates[slot.first + i] = slot.features[i][rank];
}

}  // namespace hone
