#include "runtime/gpu/gpu_kernel.h"

#include "runtime/aligned_buffer.h"
#include "search_spaces/gpu/block_plan.h"

namespace hone {
namespace {

bool IsAligned(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer) % kGpuVectorBytes == 0; }

}  // namespace

GpuKernel::GpuKernel(std::shared_ptr<Gpu> gpu, const Program& program, const KernelObject& object)
    : gpu_(std::move(gpu)),
      host_(KernelCompiler::Shared().Load(object)),
      program_(gpu_->Load(object, host_.code)) {
  for (const int id : program.Arguments()) arguments_.push_back(program.tensors[id]);
}

void GpuKernel::UploadConstants(const void* const* inputs, void* device) const {
  if (host_.prepare == nullptr) return;
  const AlignedBuffer constants(memory().constant_bytes);
  host_.prepare(inputs, constants.data(), nullptr);
  gpu_->Copy(device, constants.data(), constants.size(), nullptr);
  gpu_->Wait(nullptr);
}

void GpuKernel::RunAligned(void* const* arguments, const void* constants, void* workspace,
                           Stream stream) const {
  std::vector<std::span<const char>> buffers;
  buffers.reserve(arguments_.size() + 2);
  buffers.emplace_back(static_cast<const char*>(constants), memory().constant_bytes);
  buffers.emplace_back(static_cast<const char*>(workspace), memory().workspace_bytes);
  for (size_t i = 0; i < arguments_.size(); ++i)
    buffers.emplace_back(static_cast<const char*>(arguments[i]), arguments_[i].SizeBytes());
  program_->Run({arguments, constants, workspace, stream, buffers});
}

void GpuKernel::Run(void* const* arguments, const void* constants, void* workspace, Stream stream) const {
  std::vector<DeviceMemory> borrowed;
  const auto borrow = [&](int64_t bytes) {
    return borrowed.emplace_back(gpu_->AllocateInOrder(bytes, stream)).get();
  };
  if (memory().workspace_bytes > 0 && (workspace == nullptr || !IsAligned(workspace)))
    workspace = borrow(memory().workspace_bytes);
  std::vector<void*> aligned(arguments, arguments + arguments_.size());
  for (size_t i = 0; i < aligned.size(); ++i) {
    const Tensor& tensor = arguments_[i];
    if (tensor.shape.empty() ? tensor.IsGiven() : IsAligned(aligned[i])) continue;
    aligned[i] = borrow(tensor.SizeBytes());
    if (tensor.IsGiven()) gpu_->Copy(aligned[i], arguments[i], tensor.SizeBytes(), stream);
  }
  RunAligned(aligned.data(), constants, workspace, stream);
  for (size_t i = 0; i < aligned.size(); ++i) {
    if (aligned[i] != arguments[i] && !arguments_[i].IsGiven())
      gpu_->Copy(arguments[i], aligned[i], arguments_[i].SizeBytes(), stream);
  }
}

}  // namespace hone
