#include "tuner/report/knob_effects.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace hone {
namespace {

struct Moments {
  double count = 0;
  double sum = 0;
  double squares = 0;
  double least = INFINITY;

  void Add(double value) {
    *this = {count + 1, sum + value, squares + value * value, std::min(least, value)};
  }
  double Spread() const { return squares - sum * sum / count; }
};

}  // namespace

std::vector<KnobEffect> KnobEffects(std::span<const Trial> trials) {
  Moments all;
  std::map<std::string, std::pair<Moments, std::map<int64_t, Moments>>> knobs;
  for (const Trial& trial : trials) {
    if (trial.measurement.outcome != Outcome::kMeasured) continue;
    const double log_time = std::log(trial.measurement.time_ns);
    all.Add(log_time);
    for (const auto& [knob, value] : trial.candidate.point) {
      knobs[knob].first.Add(log_time);
      knobs[knob].second[value].Add(log_time);
    }
  }
  std::vector<KnobEffect> effects;
  for (const auto& [knob, moments] : knobs) {
    const auto& [asked, by_value] = moments;
    const auto values = static_cast<double>(by_value.size());
    double within = 0;
    for (const auto& [value, part] : by_value) within += part.Spread();
    const double share =
        (asked.Spread() - within - (values - 1) * within / (asked.count - values)) / all.Spread();
    const auto best =
        std::ranges::min_element(by_value, {}, [](const auto& entry) { return entry.second.least; });
    if (values > 1 && share > 0.01 && std::isfinite(share)) effects.push_back({knob, share, best->first});
  }
  std::ranges::stable_sort(effects, std::greater(), &KnobEffect::share);
  return effects;
}

}  // namespace hone
