#include "runtime/kernel.h"

#include <nlohmann/json.hpp>

#include "runtime/hardware.h"

namespace hone {
namespace {

using Json = nlohmann::ordered_json;

}  // namespace

Kernel::Kernel(const Workload& workload, const Target& target, const Selection& selection,
               const void* const* constants) {
  const Program& program = workload.program;
  const std::vector<int> const_inputs = program.WithRole(Role::kConstant);
  for (size_t i = 0; i < const_inputs.size(); ++i) {
    const Tensor& tensor = program.tensors[const_inputs[i]];
    if (tensor.Elements() > 0 && (constants == nullptr || constants[i] == nullptr)) {
      Fail("{} needs its const input '{}' ({}), but constants[{}] is null", workload.spec.text, tensor.name,
           tensor.TypeText(), i);
    }
  }
  const KernelObject object = KernelCompiler::Shared().Compile(program, target, selection.schedule);
  workspace_bytes_ = object.memory.workspace_bytes;
  if (target.IsGpu()) {
    gpu_ = OpenGpu(target);
    on_gpu_ = std::make_unique<GpuKernel>(gpu_, program, object);
    if (object.memory.constant_bytes > 0) device_constants_ = gpu_->Allocate(object.memory.constant_bytes);
    on_gpu_->UploadConstants(constants, device_constants_.get());
  } else {
    RequireMemory(static_cast<double>(object.memory.constant_bytes + workspace_bytes_), workload.spec.text);
    loaded_ = KernelCompiler::Shared().Load(object);
    if (loaded_.prepare != nullptr) {
      constants_ = AlignedBuffer(object.memory.constant_bytes);
      loaded_.prepare(constants, constants_.data(), nullptr);
    }
  }
  Json description = Describe(workload, target, selection);
  description["workspace_bytes"] = workspace_bytes_;
  description["object_hash"] = object.Hash();
  description_ = description.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void Kernel::RunInThreadWorkspace(void* const* arguments) const {
  // It is taken out while in use: a caller's parallel_for may run another kernel on this thread meanwhile.
  thread_local AlignedBuffer kept;
  AlignedBuffer workspace = std::exchange(kept, {});
  if (workspace.size() < workspace_bytes())
    workspace = AlignedBuffer(workspace_bytes(), AlignedBuffer::Pages::kHuge);
  Run(arguments, workspace.data());
  kept = std::move(workspace);
}

void RunOnHostMemory(const Kernel& kernel, const Program& program, const std::vector<void*>& arguments) {
  Gpu* gpu = kernel.gpu();
  if (gpu == nullptr) return kernel.Run(arguments.data());
  const std::vector<int> ids = program.Arguments();
  std::vector<DeviceMemory> memory;
  std::vector<void*> pointers = arguments;
  for (size_t i = 0; i < ids.size(); ++i) {
    const Tensor& tensor = program.tensors[ids[i]];
    if (tensor.shape.empty()) continue;
    pointers[i] = memory.emplace_back(gpu->Allocate(tensor.SizeBytes())).get();
    if (tensor.IsGiven()) gpu->Copy(pointers[i], arguments[i], tensor.SizeBytes(), nullptr);
  }
  kernel.Run(pointers.data());
  for (size_t i = 0; i < ids.size(); ++i) {
    const Tensor& tensor = program.tensors[ids[i]];
    if (!tensor.shape.empty() && !tensor.IsGiven())
      gpu->Copy(arguments[i], pointers[i], tensor.SizeBytes(), nullptr);
  }
  gpu->Wait(nullptr);
}

}  // namespace hone
