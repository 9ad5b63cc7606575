#pragma once

#include <chrono>
#include <cmath>

namespace hone {

// Seconds on the monotonic clock, which all processes of a machine share.
inline double Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

struct Deadline {
  double soft = INFINITY;          // work that can stop early does
  double hard = INFINITY;          // work is abandoned
  bool pauses_for_others = false;  // whether waiting for another tuner postpones `soft`
};

}  // namespace hone
