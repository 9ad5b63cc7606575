#include "tuner/measure/checker.h"

#include <cstring>

#include "search_spaces/error.h"
#include "search_spaces/reference/comparison.h"

namespace hone {
namespace {

using End = GuardedBuffer::End;

// Below this share of checkable outputs a wrong candidate could pass.
constexpr double kLeastCheckable = 0.01;

// NaN in every float type, and then a huge finite value, so that no expected value hides a missing write.
uint8_t PoisonFor(End end) { return end == End::kHigh ? 0xFF : 0x7B; }

char* Poisoned(GuardedBuffer& buffer, End end, int64_t bytes) {
  if (buffer.capacity() < bytes) buffer = GuardedBuffer(bytes);
  return static_cast<char*>(std::memset(buffer.Against(end, bytes), PoisonFor(end), bytes));
}

}  // namespace

Checker::Checker(const Program& program, uint64_t seed) : program_(program), seed_(seed) {
  Prepare(SampleKind::kRandom);
  for (const int output : program.WithRole(Role::kOutput)) {
    outputs_.emplace(output, program.tensors[output].SizeBytes());
    if (CheckableShare(cases_.at(SampleKind::kRandom).expected[output]) >= kLeastCheckable) continue;
    Fail(
        "candidates cannot be checked: on every range of inputs tried, '{}' is almost all NaN, infinite, or "
        "lost in "
        "rounding error, so a wrong result would pass",
        program.tensors[output].name);
  }
}

void Checker::Prepare(SampleKind kind) {
  if (cases_.contains(kind)) return;
  Case prepared{
      kind == SampleKind::kSmallIntegers ? End::kLow : End::kHigh, {}, DrawSample(program_, kind, seed_)};
  for (size_t id = 0; id < program_.tensors.size(); ++id) {
    const Tensor& tensor = program_.tensors[id];
    if (!tensor.IsGiven()) continue;
    Input& input = prepared.inputs[static_cast<int>(id)] = {GuardedBuffer(tensor.SizeBytes())};
    input.elements = input.buffer.Against(prepared.end, tensor.SizeBytes());
    Encode(tensor.type, std::exchange(prepared.expected[id], {}).values, input.elements);
    input.buffer.Freeze();
  }
  cases_.emplace(kind, std::move(prepared));
}

std::optional<std::string> Checker::Check(const Runner& run, SampleKind kind, bool twice) {
  Prepare(kind);
  const Case& sample = cases_.at(kind);
  Call call{.end = sample.end, .poison = PoisonFor(sample.end), .again = false};
  for (const int id : program_.WithRole(Role::kConstant))
    call.const_inputs.push_back(sample.inputs.at(id).elements);
  const std::vector<int> ids = program_.Arguments();
  for (const int id : ids) {
    const Tensor& tensor = program_.tensors[id];
    call.arguments.push_back(tensor.IsGiven() ? sample.inputs.at(id).elements
                                              : Poisoned(outputs_.at(id), sample.end, tensor.SizeBytes()));
  }
  for (int round = 0; round < (twice ? 2 : 1); ++round, call.again = true) {
    std::optional<std::string> fault = run(call);
    for (size_t i = 0; i < ids.size() && !fault; ++i) {
      if (!program_.tensors[ids[i]].IsGiven())
        fault = FindMismatch(program_.tensors[ids[i]], sample.expected[ids[i]], call.arguments[i]);
    }
    if (fault)
      return fmt::format("{} (on {}{})", *fault, Describe(kind), call.again ? ", run a second time" : "");
  }
  return std::nullopt;
}

std::optional<std::string> Checker::CheckAll(const Runner& run, bool deeply,
                                             const std::function<void()>& starting) {
  const Runner announced = [&](const Call& call) {
    starting();
    return run(call);
  };
  std::optional<std::string> fault = Check(announced, SampleKind::kRandom, /*twice=*/deeply);
  if (!fault) fault = Check(announced, SampleKind::kSmallIntegers);
  if (!fault && deeply) fault = Check(announced, SampleKind::kNonFinite);
  return fault;
}

Checker::Runner Checker::OnCpu(const LoadedKernel& kernel) {
  return [this, &kernel](const Call& call) {
    const auto place = [&](GuardedBuffer& buffer, int64_t bytes) {
      return call.again ? buffer.Against(call.end, bytes) : Poisoned(buffer, call.end, bytes);
    };
    char* constants = place(constants_, kernel.memory.constant_bytes);
    if (!call.again && kernel.prepare != nullptr)
      kernel.prepare(call.const_inputs.data(), constants, nullptr);
    kernel.entry(call.arguments.data(), constants, place(workspace_, kernel.memory.workspace_bytes));
    return std::nullopt;
  };
}

double TuningBytes(const Program& program) {
  // The interpreter holds a value and an error bound in f64. There are three samples, and timing buffers.
  double bytes = 0;
  for (const Tensor& tensor : program.tensors) {
    const int own = Bytes(tensor.type);
    const int per_element =
        tensor.IsGiven() ? 6 * own + 8 : (tensor.role == Role::kOutput ? 3 * 16 : 16) + 2 * own;
    bytes += static_cast<double>(tensor.Elements()) * per_element;
  }
  return bytes;
}

}  // namespace hone
