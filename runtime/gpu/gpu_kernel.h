#pragma once

#include "runtime/gpu/gpu.h"

namespace hone {

// A compiled kernel, loaded on a GPU. Thread-safe.
class GpuKernel {
 public:
  GpuKernel(std::shared_ptr<Gpu> gpu, KernelCode code);

  const MemoryNeeds& memory() const { return code_.memory; }

  // Lays out the const inputs, which are in host memory, in memory().constant_bytes at `device`.
  void UploadConstants(const void* const* inputs, void* device) const;

  // Enqueues a run. Scalars may be in host memory. With no workspace it takes one in stream order. A
  // tensor that does not start on 16 bytes goes through an aligned copy.
  void Run(void* const* arguments, const void* constants, void* workspace, Stream stream) const;

  // The same where every tensor, a scalar output too, is aligned device memory, and there is a workspace.
  void RunAligned(void* const* arguments, const void* constants, void* workspace, Stream stream) const;

 private:
  std::shared_ptr<Gpu> gpu_;
  KernelCode code_;
  std::unique_ptr<GpuProgram> program_;
};

}  // namespace hone
