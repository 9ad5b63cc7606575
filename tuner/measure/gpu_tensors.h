#pragma once

#include <map>

#include "runtime/gpu/gpu_kernel.h"
#include "tuner/measure/checker.h"

namespace hone {

// A program's tensors on a GPU, for checking kernels on. Each lies between two guard zones of poison:
// a stray write changes the poison, and a stray read brings it into the result.
class GpuTensors {
 public:
  // Both must outlive it.
  GpuTensors(Gpu& gpu, const Program& program) : gpu_(gpu), program_(program) {}

  // It refers to `kernel`.
  Checker::Runner RunnerFor(const GpuKernel& kernel);

 private:
  struct Guarded {
    DeviceMemory memory;
    int64_t capacity = -1;
    int64_t bytes = 0;

    char* data() const;
  };

  void Poison(Guarded& buffer, int64_t bytes, uint8_t poison);
  bool GuardsHold(const Guarded& buffer, uint8_t poison);
  std::optional<std::string> Run(const GpuKernel& kernel, const Checker::Call& call);

  Gpu& gpu_;
  const Program& program_;
  std::map<const void*, Guarded> inputs_;  // by the checker's copy, which never changes
  std::map<int, Guarded> outputs_;
  Guarded constants_;
  Guarded workspace_;
};

}  // namespace hone
