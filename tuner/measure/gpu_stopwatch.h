#pragma once

#include "runtime/gpu/gpu.h"

namespace hone {

// Times work on a GPU, in the target's cache mode. `gpu` must outlive it.
class GpuStopwatch {
 public:
  GpuStopwatch(Gpu& gpu, const Target& target);

  // Each call of the result gives the time of one `run`. `restore`, if it is given, precedes each run,
  // outside the sample. It refers to this object.
  std::function<double()> Sampler(const Gpu::Enqueue& run, const Gpu::Enqueue& restore = {});

 private:
  Gpu& gpu_;
  bool emulated_;
  int64_t flush_bytes_;
  DeviceMemory flush_;
};

}  // namespace hone
