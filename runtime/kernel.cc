#include "runtime/kernel.h"

#include <nlohmann/json.hpp>

#include "runtime/hardware.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

using Json = nlohmann::ordered_json;

Json DescribeTensors(const Program& program, const std::vector<int>& tensors) {
  Json list = Json::array();
  for (const int id : tensors) {
    const Tensor& tensor = program.tensors[id];
    list.push_back({{"name", tensor.name},
                    {"role", tensor.role == Role::kOutput ? "output" : "input"},
                    {"type", Name(tensor.type)},
                    {"shape", tensor.shape},
                    {"bytes", tensor.SizeBytes()}});
  }
  return list;
}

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
  RequireMemory(static_cast<double>(object.memory.constant_bytes + object.memory.workspace_bytes),
                workload.spec.text);
  loaded_ = KernelCompiler::Shared().Load(object);
  if (loaded_.prepare != nullptr) {
    constants_ = AlignedBuffer(object.memory.constant_bytes);
    loaded_.prepare(constants, constants_.data(), nullptr);
  }
  description_ = Json{{"workload", workload.spec.text},
                      {"target", ToString(target)},
                      {"match", Name(selection.match)},
                      {"reason", selection.reason},
                      {"arguments", DescribeTensors(program, program.Arguments())},
                      {"constants", DescribeTensors(program, const_inputs)},
                      {"workspace_bytes", workspace_bytes()},
                      {"object_hash", Hash(object.code)},
                      {"schedule", Json::parse(ToJson(selection.schedule))}}
                     .dump(-1, ' ', false, Json::error_handler_t::replace);
}

void Kernel::RunInThreadWorkspace(void* const* arguments) const {
  // It is taken out while in use: a caller's parallel_for may run another kernel on this thread meanwhile.
  thread_local AlignedBuffer kept;
  AlignedBuffer workspace = std::exchange(kept, {});
  if (workspace.size() < workspace_bytes()) workspace = AlignedBuffer(workspace_bytes());
  Run(arguments, workspace.data());
  kept = std::move(workspace);
}

}  // namespace hone
