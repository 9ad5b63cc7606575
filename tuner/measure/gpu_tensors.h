#pragma once

#include <map>

#include "tuner/measure/checker.h"
#include "tuner/measure/gpu_comparer.h"
#include "tuner/measure/guarded_device_buffer.h"

namespace hone {

// A program's tensors on a GPU, for checking kernels on.
class GpuTensors {
 public:
  // `program` must outlive it.
  GpuTensors(std::shared_ptr<Gpu> gpu, Target target, const Program& program)
      : gpu_(std::move(gpu)), target_(std::move(target)), program_(program) {}

  // It refers to `kernel`.
  Checker::Runner RunnerFor(const GpuKernel& kernel);

 private:
  using Guarded = GuardedDeviceBuffer;

  std::optional<std::string> Compare(int output, const TensorValues& expected, void* on_host);
  std::optional<std::string> Run(const GpuKernel& kernel, const Checker::Call& call);

  std::shared_ptr<Gpu> gpu_;
  Target target_;
  const Program& program_;
  std::map<const void*, Guarded> inputs_;  // by the checker's copy, which never changes
  std::map<int, Guarded> outputs_;
  std::map<const TensorValues*, GpuComparer> comparers_;
  Guarded constants_;
  Guarded workspace_;
};

}  // namespace hone
