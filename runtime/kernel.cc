#include "runtime/kernel.h"

#include <nlohmann/json.hpp>

#include "runtime/hardware.h"
#include "runtime/workload_compiler.h"

namespace hone {
namespace {

using Json = nlohmann::ordered_json;

}  // namespace

KernelObject Kernel::Compile(const Workload& workload, const Target& target, const Selection& selection,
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
  KernelObject object = CompileWorkload(workload, target, selection.schedule);
  if (!target.IsGpu())
    RequireMemory(static_cast<double>(object.memory.constant_bytes + object.memory.workspace_bytes),
                  workload.spec.text);
  return object;
}

Kernel::Kernel(const Workload& workload, const Target& target, const Selection& selection,
               const void* const* constants, const KernelObject& object)
    : Executable(LoadCode(workload.program, object), target.IsGpu() ? OpenGpu(target) : nullptr, constants) {
  Json description = Describe(workload, target, selection);
  description["workspace_bytes"] = workspace_bytes();
  description["object_hash"] = object.Hash();
  description_ = description.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void RunOnHostMemory(const Kernel& kernel, const Program& program, const std::vector<void*>& arguments) {
  Gpu* gpu = kernel.gpu();
  if (gpu == nullptr) return kernel.Run(arguments.data());
  const std::vector<int> ids = program.Arguments();
  std::vector<DeviceMemory> memory;
  std::vector<void*> pointers = arguments;
  for (size_t i = 0; i < ids.size(); ++i) {
    const Tensor& tensor = program.tensors[ids[i]];
    if (tensor.IsScalar()) continue;
    pointers[i] = memory.emplace_back(gpu->Allocate(tensor.SizeBytes())).get();
    if (tensor.IsGiven() || program.IsOpaque())
      gpu->Copy(pointers[i], arguments[i], tensor.SizeBytes(), nullptr);
  }
  kernel.Run(pointers.data());
  for (size_t i = 0; i < ids.size(); ++i) {
    const Tensor& tensor = program.tensors[ids[i]];
    if (!tensor.IsScalar() && tensor.IsResult())
      gpu->Copy(arguments[i], pointers[i], tensor.SizeBytes(), nullptr);
  }
  gpu->Wait(nullptr);
}

}  // namespace hone
