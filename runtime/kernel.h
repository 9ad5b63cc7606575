#pragma once

#include <string>

#include "runtime/aligned_buffer.h"
#include "runtime/gpu/gpu_kernel.h"
#include "runtime/selection.h"

namespace hone {

// A compiled workload with its constants: what the production API hands out. Immutable, so any number
// of threads may run it at once.
class Kernel {
 public:
  // `constants` has a pointer for each const input. They are not read after this returns. Throws Error.
  Kernel(const Workload& workload, const Target& target, const Selection& selection,
         const void* const* constants);

  int64_t workspace_bytes() const { return workspace_bytes_; }
  // Null for a CPU kernel.
  Gpu* gpu() const { return gpu_.get(); }
  // JSON: the arguments, the workspace's size, the match and the schedule.
  const std::string& description() const { return description_; }

  // With no workspace it uses one that the calling thread keeps, or on a GPU one taken in stream order.
  // Throws Error if that cannot be allocated, or a launch fails.
  void Run(void* const* arguments, void* workspace = nullptr, Stream stream = nullptr) const {
    if (gpu_) return on_gpu_->Run(arguments, device_constants_.get(), workspace, stream);
    if (workspace == nullptr && workspace_bytes_ > 0) return RunInThreadWorkspace(arguments);
    loaded_.entry(arguments, constants_.data(), workspace);
  }

 private:
  void RunInThreadWorkspace(void* const* arguments) const;

  int64_t workspace_bytes_ = 0;
  std::string description_;

  LoadedKernel loaded_;
  AlignedBuffer constants_;

  std::shared_ptr<Gpu> gpu_;
  std::unique_ptr<GpuKernel> on_gpu_;
  DeviceMemory device_constants_;
};

// Runs the kernel on tensors in host memory, through copies if its target is a GPU, and waits for it.
void RunOnHostMemory(const Kernel& kernel, const Program& program, const std::vector<void*>& arguments);

}  // namespace hone
