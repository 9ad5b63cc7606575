#include "runtime/gpu/gpu_kernel.h"

#include "runtime/aligned_buffer.h"
#include "runtime/gpu/launcher.h"
#include "search_spaces/gpu/block_plan.h"

namespace hone {
namespace {

bool IsAligned(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer) % kGpuVectorBytes == 0; }

}  // namespace

GpuKernel::GpuKernel(std::shared_ptr<Gpu> gpu, KernelCode code)
    : gpu_(std::move(gpu)), code_(std::move(code)), program_(gpu_->Load(code_)) {}

void GpuKernel::UploadConstants(const void* const* inputs, void* device) const {
  if (code_.prepare == nullptr) return;
  const AlignedBuffer constants(memory().constant_bytes);
  code_.prepare(inputs, constants.data(), nullptr);
  gpu_->Copy(device, constants.data(), constants.size(), nullptr);
  for (const auto& [name, offset, bytes] : code_.variables) {
    const std::span<char> variable = program_->FindVariable(name);
    if (std::ssize(variable) < bytes)
      Fail("'{}' has {} bytes, but the kernel's variable only {}", name, bytes, variable.size());
    gpu_->Copy(variable.data(), constants.data() + offset, bytes, nullptr);
  }
  gpu_->Wait(nullptr);
}

void GpuKernel::RunAligned(void* const* arguments, const void* constants, void* workspace,
                           Stream stream) const {
  std::vector<std::span<const char>> buffers;
  buffers.reserve(code_.arguments.size() + 2);
  buffers.emplace_back(static_cast<const char*>(constants), memory().constant_bytes);
  buffers.emplace_back(static_cast<const char*>(workspace), memory().workspace_bytes);
  for (size_t i = 0; i < code_.arguments.size(); ++i)
    buffers.emplace_back(static_cast<const char*>(arguments[i]), code_.arguments[i].bytes);
  GpuLauncher launcher(*gpu_, *program_, stream, std::move(buffers));
  GpuEntryOf(code_)(arguments, constants, workspace, &launcher);
  launcher.ThrowAnyFailure();
}

void GpuKernel::Run(void* const* arguments, const void* constants, void* workspace, Stream stream) const {
  std::vector<DeviceMemory> borrowed;
  const auto borrow = [&](int64_t bytes) {
    return borrowed.emplace_back(gpu_->AllocateInOrder(bytes, stream)).get();
  };
  if (memory().workspace_bytes > 0 && (workspace == nullptr || !IsAligned(workspace)))
    workspace = borrow(memory().workspace_bytes);
  std::vector<void*> aligned(arguments, arguments + code_.arguments.size());
  for (size_t i = 0; i < aligned.size(); ++i) {
    const KernelArgument& tensor = code_.arguments[i];
    if (tensor.scalar ? tensor.given : IsAligned(aligned[i])) continue;
    aligned[i] = borrow(tensor.bytes);
    if (tensor.given) gpu_->Copy(aligned[i], arguments[i], tensor.bytes, stream);
  }
  RunAligned(aligned.data(), constants, workspace, stream);
  for (size_t i = 0; i < aligned.size(); ++i) {
    if (aligned[i] != arguments[i] && code_.arguments[i].written)
      gpu_->Copy(arguments[i], aligned[i], code_.arguments[i].bytes, stream);
  }
}

}  // namespace hone
