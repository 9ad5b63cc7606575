#pragma once

#include "search_spaces/program.h"
#include "tuner/measure/bench.h"

namespace hone {

// A kernel's speed against whichever limit of the machine binds it.
struct Speed {
  double gflops = 0;
  double gbytes = 0;
  bool compute_bound = false;
  double share = 0;  // 0 if the time or the limits were not measured
};

// `work` is what the kernel needs, and `peaks` were measured for it.
Speed SpeedOf(const Work& work, double time_ns, const Peaks& peaks);

// A disturbance only ever lowers a measured limit. So these keep the higher of two measurements, and raise a
// limit that the kernel itself has been seen to pass. One that was not measured stays 0.
Peaks Higher(const Peaks& a, const Peaks& b);
Peaks AtLeastReached(const Peaks& peaks, const Work& work, double time_ns);

}  // namespace hone
