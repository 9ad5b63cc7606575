#include "tuner/measure/stopwatch.h"

#include <algorithm>

#include "tuner/measure/clock.h"

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

namespace hone {
namespace {

constexpr double kSampleNs = 100e3;
// A run this long refills the caches in a negligible part of its time.
constexpr double kSelfWarmingNs = 4e6;
constexpr size_t kLineBytes = 64;

double TimeNs(const Stopwatch::Repeat& repeat, int64_t times) {
  const auto start = std::chrono::steady_clock::now();
  repeat(times);
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() /
         static_cast<double>(times);
}

}  // namespace

double Stopwatch::WarmNs(const Repeat& repeat) {
  if (repeats_ == 0) {
    repeats_ = 1;
    while ((latest_ns_ = TimeNs(repeat, repeats_)) * static_cast<double>(repeats_) < kSampleNs / 4)
      repeats_ *= 4;
    if (latest_ns_ >= kSelfWarmingNs) return latest_ns_;
  }
  if (latest_ns_ < kSelfWarmingNs) {
    // The warm-up also says how many runs make a sample.
    latest_ns_ = TimeNs(repeat, repeats_);
    repeats_ = std::max<int64_t>(static_cast<int64_t>(kSampleNs / latest_ns_), 1);
  }
  return latest_ns_ = TimeNs(repeat, repeats_);
}

double Stopwatch::RestoredNs(const Repeat& repeat, const Action& restore) {
  static const double clock_ns = [] {
    double least_ns = INFINITY;
    for (int i = 0; i < 100; ++i) least_ns = std::min(least_ns, TimeNs([](int64_t /*times*/) {}, 1));
    return least_ns;
  }();
  if (const double first_ns = ColdNs(repeat, restore); first_ns >= kSelfWarmingNs) return first_ns;
  double total_ns = 0;
  int runs = 0;
  const double end = Now() + kSampleNs * 1e-9;
  for (; runs == 0 || Now() < end; ++runs) total_ns += ColdNs(repeat, restore);
  return std::max(total_ns / runs - clock_ns, 1.0);
}

double Stopwatch::ColdNs(const Repeat& repeat, const Action& flush) {
  flush();
  return TimeNs(repeat, 1);
}

void FlushFromCaches(std::span<const char> bytes) {
  for (size_t offset = 0; offset < bytes.size(); offset += kLineBytes) {
#if defined(__x86_64__)
    _mm_clflush(&bytes[offset]);
#else
    asm volatile("dc civac, %0" : : "r"(&bytes[offset]) : "memory");
#endif
  }
#if defined(__x86_64__)
  _mm_mfence();
#else
  asm volatile("dsb ish" : : : "memory");
#endif
}

}  // namespace hone
