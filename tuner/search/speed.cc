#include "tuner/search/speed.h"

#include <algorithm>

namespace hone {

Speed SpeedOf(const Work& work, double time_ns, const Peaks& peaks) {
  if (time_ns <= 0) return {};
  Speed speed{work.operations / time_ns, work.bytes / time_ns, work.operations > 2 * work.bytes};
  if (peaks.operations_per_ns <= 0) {
    if (peaks.bytes_per_ns > 0 && !speed.compute_bound) speed.share = speed.gbytes / peaks.bytes_per_ns;
    return speed;
  }
  const double of_arithmetic = speed.gflops / peaks.operations_per_ns;
  const double of_bandwidth = speed.gbytes / peaks.bytes_per_ns;
  return {speed.gflops, speed.gbytes, of_arithmetic > of_bandwidth, std::max(of_arithmetic, of_bandwidth)};
}

}  // namespace hone
