#include "tuner/measure/gpu_tensors.h"

#include <algorithm>

#include "search_spaces/reference/comparison.h"

namespace hone {
namespace {

// Fewer elements are copied and compared in less time than compiling a comparer saves.
constexpr int64_t kLeastComparedOnDevice = 1 << 20;

}  // namespace

std::optional<std::string> GpuTensors::Compare(int output, const TensorValues& expected, void* on_host) {
  const Tensor& tensor = program_.tensors[output];
  char* elements = outputs_[output].data();
  if (target_.kind == DeviceKind::kCuda && tensor.Elements() >= kLeastComparedOnDevice &&
      comparers_.try_emplace(&expected, gpu_, target_, tensor, expected).first->second.Admits(elements)) {
    return std::nullopt;
  }
  gpu_->Copy(on_host, elements, tensor.SizeBytes(), nullptr);
  gpu_->Wait(nullptr);
  return FindMismatch(tensor, expected, on_host);
}

std::optional<std::string> GpuTensors::Run(const GpuKernel& kernel, const Checker::Call& call) {
  const std::vector<int> ids = program_.Arguments();
  std::vector<void*> arguments = call.arguments;
  std::vector<std::pair<std::string, const Guarded*>> guarded = {{"the workspace", &workspace_}};
  for (size_t i = 0; i < ids.size(); ++i) {
    const Tensor& tensor = program_.tensors[ids[i]];
    if (tensor.IsGiven() && tensor.shape.empty()) continue;
    Guarded& buffer = tensor.IsGiven() ? inputs_[call.arguments[i]] : outputs_[ids[i]];
    if (tensor.IsGiven() ? !buffer.allocated() : !call.again) {
      buffer.Poison(*gpu_, tensor.SizeBytes(), call.poison);
      if (tensor.IsGiven()) gpu_->Copy(buffer.data(), call.arguments[i], tensor.SizeBytes(), nullptr);
    }
    arguments[i] = buffer.data();
    guarded.emplace_back("'" + tensor.name + "'", &buffer);
  }
  if (!call.again) {
    workspace_.Poison(*gpu_, kernel.memory().workspace_bytes, call.poison);
    constants_.Poison(*gpu_, kernel.memory().constant_bytes, call.poison);
    kernel.UploadConstants(call.const_inputs.data(), constants_.data());
  }
  kernel.RunAligned(arguments.data(), constants_.data(), workspace_.data(), nullptr);
  for (const auto& [name, buffer] : guarded) {
    if (buffer->GuardsHold(*gpu_, call.poison)) continue;
    // What else it wrote to is unknown.
    inputs_.clear();
    return "it wrote outside " + name;
  }
  std::optional<std::string> fault;
  for (size_t i = 0; i < ids.size() && !fault; ++i) {
    if (!program_.tensors[ids[i]].IsGiven())
      fault = Compare(ids[i], call.expected[ids[i]], call.arguments[i]);
  }
  return fault;
}

Checker::Runner GpuTensors::RunnerFor(const GpuKernel& kernel) {
  return [this, &kernel](const Checker::Call& call) { return Run(kernel, call); };
}

}  // namespace hone
