#pragma once

#include "runtime/gpu/gpu_kernel.h"
#include "search_spaces/reference/interpreter.h"

namespace hone {

// Compares an output with the interpreter's where it lies, which spares copying it to the host.
class GpuComparer {
 public:
  // Throws Error unless it finds a planted wrong element.
  GpuComparer(const std::shared_ptr<Gpu>& gpu, const Target& target, const Tensor& tensor,
              const TensorValues& expected);

  // Whether the interpreter's bounds admit every element at `elements`, on the device.
  bool Admits(char* elements);

 private:
  std::shared_ptr<Gpu> gpu_;
  std::unique_ptr<GpuKernel> kernel_;
  DeviceMemory values_;
  DeviceMemory errors_;
  DeviceMemory verdict_;
};

}  // namespace hone
