#pragma once

#include <cstdint>
#include <functional>
#include <span>

namespace hone {

// Times one function on the CPU, in samples long enough for the clock.
class Stopwatch {
 public:
  using Action = std::function<void()>;
  // Runs the timed function this many times.
  using Repeat = std::function<void(int64_t times)>;

  // The time of one run, with caches and threads as that function leaves them.
  double WarmNs(const Repeat& repeat);
  // The same for a function that spoils its data, which `restore` mends before each run, outside the sample.
  static double RestoredNs(const Repeat& repeat, const Action& restore);
  // The time of one run after `flush`, which is outside the sample.
  static double ColdNs(const Repeat& repeat, const Action& flush);

 private:
  int64_t repeats_ = 0;
  double latest_ns_ = 0;
};

// Removes `bytes` from every cache.
void FlushFromCaches(std::span<const char> bytes);

}  // namespace hone
