#pragma once

#include <span>

#include "results/records.h"

namespace hone {

struct KnobEffect {
  std::string knob;
  // Of the variance of the trials' log times, beyond what chance gives a knob with so many values. A search
  // does not vary knobs independently, so it is a guide, and shares may add up to more than 1.
  double share = 0;
  int64_t best_value = 0;  // the fastest trial's
};

// Those above chance, the greatest first.
std::vector<KnobEffect> KnobEffects(std::span<const Trial> trials);

}  // namespace hone
