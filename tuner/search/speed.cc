#include "tuner/search/speed.h"

#include <algorithm>

namespace hone {

Speed SpeedOf(const Work& work, double time_ns, const Peaks& peaks) {
  if (time_ns <= 0) return {};
  // With no measured limit of arithmetic, as on a GPU, a kernel with more operations for each byte is taken
  // to be bound by it.
  constexpr double kOperationsPerByteAtRidge = 2;
  Speed speed{work.operations / time_ns, work.bytes / time_ns,
              work.operations > kOperationsPerByteAtRidge * work.bytes};
  const double of_bandwidth = peaks.bytes_per_ns > 0 ? speed.gbytes / peaks.bytes_per_ns : 0;
  if (peaks.operations_per_ns <= 0) {
    if (!speed.compute_bound) speed.share = of_bandwidth;
    return speed;
  }
  const double of_arithmetic = speed.gflops / peaks.operations_per_ns;
  return {speed.gflops, speed.gbytes, of_arithmetic > of_bandwidth, std::max(of_arithmetic, of_bandwidth)};
}

Peaks Higher(const Peaks& a, const Peaks& b) {
  return {std::max(a.operations_per_ns, b.operations_per_ns), std::max(a.bytes_per_ns, b.bytes_per_ns)};
}

Peaks AtLeastReached(const Peaks& peaks, const Work& work, double time_ns) {
  const auto raised = [&](double limit, double amount) {
    return limit > 0 ? std::max(limit, amount / time_ns) : 0;
  };
  return {raised(peaks.operations_per_ns, work.operations), raised(peaks.bytes_per_ns, work.bytes)};
}

}  // namespace hone
