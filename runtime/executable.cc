#include "runtime/executable.h"

#include "runtime/core/thread_owned.h"

namespace hone {

Executable::Executable(KernelCode code, std::shared_ptr<Gpu> gpu, const void* const* constants)
    : code_(std::move(code)), gpu_(std::move(gpu)) {
  if (gpu_) {
    on_gpu_ = std::make_unique<GpuKernel>(gpu_, code_);
    if (code_.prepare != nullptr) device_constants_ = gpu_->Allocate(code_.memory.constant_bytes);
    on_gpu_->UploadConstants(constants, device_constants_.get());
  } else if (code_.prepare != nullptr) {
    constants_ = AlignedBuffer(code_.memory.constant_bytes);
    code_.prepare(constants, constants_.data(), nullptr);
  }
}

void Executable::RunInThreadWorkspace(void* const* arguments) const {
  // It is taken out while in use: a caller's parallel_for may run another kernel on this thread meanwhile.
  AlignedBuffer& kept = ThreadOwned<AlignedBuffer, Executable>();
  AlignedBuffer workspace = std::exchange(kept, {});
  if (workspace.size() < workspace_bytes())
    workspace = AlignedBuffer(workspace_bytes(), AlignedBuffer::Pages::kHuge);
  Run(arguments, workspace.data());
  kept = std::move(workspace);
}

}  // namespace hone
