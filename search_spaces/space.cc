#include "search_spaces/space.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace hone {
namespace {

constexpr int kEstimatingWalks = 2000;
constexpr double kMostPointsCounted = 50'000;

}  // namespace

Chooser Recording(const Chooser& choose, Point& point) {
  return [&](const Knob& knob) {
    return point.emplace_back(Choice{std::string(knob.name), choose(knob)}).value;
  };
}

std::optional<Candidate> Realize(Space& space, const Chooser& choose) {
  Candidate candidate;
  if (!space.Walk(Recording(choose, candidate.point), &candidate.schedule).broken_constraint.empty())
    return std::nullopt;
  return candidate;
}

Point Departures(Space& space, const Point& point) {
  Point departures;
  const auto choose = [&, follow = Follow(point)](const Knob& knob) {
    const int64_t value = follow(knob);
    if (value != knob.preferred) departures.push_back({std::string(knob.name), value});
    return value;
  };
  space.Walk(choose, nullptr);
  return departures;
}

int64_t ChoosePreferred(const Knob& knob) { return knob.preferred; }

Chooser Follow(const Point& point) {
  return [&point](const Knob& knob) {
    const auto choice = std::ranges::find(point, knob.name, &Choice::knob);
    if (choice == point.end()) return knob.preferred;
    const auto distance = [&](int64_t value) {
      return std::abs(static_cast<double>(value) - static_cast<double>(choice->value));
    };
    const int64_t nearest = *std::ranges::min_element(knob.values, {}, distance);
    return knob.ordered || nearest == choice->value ? nearest : knob.preferred;
  };
}

Chooser ChooseAtRandom(std::mt19937_64& random) {
  return [&random](const Knob& knob) { return knob.values[random() % knob.values.size()]; };
}

Chooser Odometer::Current() {
  return [this, depth = size_t{0}](const Knob& knob) mutable {
    if (depth == digits_.size()) digits_.push_back({0, knob.values.size()});
    const size_t first = std::ranges::find(knob.values, knob.preferred) - knob.values.begin();
    return knob.values[(first + digits_[depth++].step) % knob.values.size()];
  };
}

bool Odometer::Advance() {
  while (!digits_.empty() && ++digits_.back().step == digits_.back().count) digits_.pop_back();
  return !digits_.empty();
}

SpaceSize Space::Size() {
  // Knuth's estimate: a random walk stands for as many walks as the product of its branchings.
  std::mt19937_64 random(kEstimatingWalks);
  const Chooser at_random = ChooseAtRandom(random);
  double walks = 0;
  double points = 0;
  for (int i = 0; i < kEstimatingWalks; ++i) {
    double share = 1.0 / kEstimatingWalks;
    const auto choose = [&](const Knob& knob) {
      share *= static_cast<double>(knob.values.size());
      return at_random(knob);
    };
    const bool valid = Walk(choose, nullptr).broken_constraint.empty();
    walks += share;
    points += valid ? share : 0;
  }
  if (walks > kMostPointsCounted) return {std::round(std::min(points, 1e300)), false};

  Odometer odometer;
  double counted = 0;
  for (int i = 0; i < 4 * kMostPointsCounted; ++i) {
    counted += Walk(odometer.Current(), nullptr).broken_constraint.empty() ? 1 : 0;
    if (!odometer.Advance()) return {counted, true};
  }
  return {std::round(std::max(points, counted)), false};
}

std::string ToJson(const Point& point) {
  nlohmann::ordered_json json = nlohmann::ordered_json::object();
  for (const Choice& choice : point) json[choice.knob] = choice.value;
  return json.dump();
}

Point PointFromJson(std::string_view text) {
  const auto json = nlohmann::ordered_json::parse(text, nullptr, /*allow_exceptions=*/false);
  Point point;
  if (!json.is_object()) return point;
  for (const auto& item : json.items()) {
    if (!item.value().is_number_integer()) return {};
    point.push_back({item.key(), item.value().get<int64_t>()});
  }
  return point;
}

}  // namespace hone
