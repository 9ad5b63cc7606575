#pragma once

#include "runtime/aligned_buffer.h"
#include "runtime/gpu/gpu_kernel.h"

namespace hone {

// A kernel's code with its constants. It needs no LLVM, and is immutable, so any number of threads may run it
// at once.
class Executable {
 public:
  // `gpu` is null for a CPU. `constants` has a pointer for each const input; they are not read after this
  // returns. Throws Error.
  Executable(KernelCode code, std::shared_ptr<Gpu> gpu, const void* const* constants);

  int64_t workspace_bytes() const { return code_.memory.workspace_bytes; }
  Gpu* gpu() const { return gpu_.get(); }

  // With no workspace it uses one that the calling thread keeps, or on a GPU one taken in stream order.
  // Throws Error if that cannot be allocated, or a launch fails.
  void Run(void* const* arguments, void* workspace = nullptr, Stream stream = nullptr) const {
    if (gpu_) return on_gpu_->Run(arguments, device_constants_.get(), workspace, stream);
    if (workspace == nullptr && workspace_bytes() > 0) return RunInThreadWorkspace(arguments);
    code_.entry(arguments, constants_.data(), workspace);
  }

 private:
  void RunInThreadWorkspace(void* const* arguments) const;

  KernelCode code_;
  AlignedBuffer constants_;

  std::shared_ptr<Gpu> gpu_;
  std::unique_ptr<GpuKernel> on_gpu_;
  DeviceMemory device_constants_;
};

}  // namespace hone
