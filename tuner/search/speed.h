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

Speed SpeedOf(const Work& work, double time_ns, const Peaks& peaks);

}  // namespace hone
