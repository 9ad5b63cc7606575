#include "tuner/measure/checker.h"

#include <algorithm>
#include <cstring>

#include "search_spaces/error.h"
#include "search_spaces/reference/comparison.h"
#include "search_spaces/reference/periods.h"
#include "tuner/measure/clock.h"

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

template <typename Visit>
void ForEachArray(Sample& sample, const Visit& visit) {
  for (TensorValues& tensor : sample) {
    visit(tensor.values);
    visit(tensor.errors);
    visit(tensor.periods);
  }
}

Sample FindOrDrawSample(const Program& program, SampleKind kind, uint64_t seed,
                        const ReferenceCache* references) {
  if (references == nullptr) return DrawSample(program, kind, seed);
  const std::string identity = fmt::format("{} {} {}", Describe(kind), seed, NormalText(program));
  if (std::optional<std::vector<std::string>> parts = references->Find(identity)) {
    Sample sample(program.tensors.size());
    auto next = parts->begin();
    ForEachArray(sample, [&](auto& array) {
      const std::string bytes = std::move(*next++);
      array.resize(bytes.size() / sizeof array[0]);
      std::ranges::copy(bytes, reinterpret_cast<char*>(array.data()));
    });
    return sample;
  }
  const double start = Now();
  Sample sample = DrawSample(program, kind, seed);
  std::vector<std::string_view> parts;
  ForEachArray(sample, [&](const auto& array) {
    parts.emplace_back(reinterpret_cast<const char*>(array.data()), array.size() * sizeof array[0]);
  });
  references->Keep(identity, parts, Now() - start);
  return sample;
}

}  // namespace

Checker::Checker(const Program& program, uint64_t seed, const ReferenceCache* references)
    : program_(program), seed_(seed), references_(references) {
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
  Case prepared{kind == SampleKind::kSmallIntegers ? End::kLow : End::kHigh,
                {},
                FindOrDrawSample(program_, kind, seed_, references_)};
  for (size_t id = 0; id < program_.tensors.size(); ++id) {
    const Tensor& tensor = program_.tensors[id];
    if (!tensor.IsGiven()) continue;
    Input& input = prepared.inputs[static_cast<int>(id)] = {GuardedBuffer(tensor.SizeBytes())};
    input.elements = input.buffer.Against(prepared.end, tensor.SizeBytes());
    EncodeWhole(tensor, std::exchange(prepared.expected[id], {}), input.elements);
    input.buffer.Freeze();
  }
  cases_.emplace(kind, std::move(prepared));
}

std::optional<std::string> Checker::Check(const Runner& run, SampleKind kind, bool twice) {
  Prepare(kind);
  const Case& sample = cases_.at(kind);
  Call call{.expected = sample.expected, .end = sample.end, .poison = PoisonFor(sample.end), .again = false};
  for (const int id : program_.WithRole(Role::kConstant))
    call.const_inputs.push_back(sample.inputs.at(id).elements);
  for (const int id : program_.Arguments()) {
    const Tensor& tensor = program_.tensors[id];
    call.arguments.push_back(tensor.IsGiven() ? sample.inputs.at(id).elements
                                              : outputs_.at(id).Against(sample.end, tensor.SizeBytes()));
  }
  for (int round = 0; round < (twice ? 2 : 1); ++round, call.again = true) {
    if (const std::optional<std::string> fault = run(call))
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

Checker::Runner Checker::OnHost(Runner run) {
  return [this, run = std::move(run)](const Call& call) {
    for (auto& [id, buffer] : outputs_) {
      if (!call.again) Poisoned(buffer, call.end, program_.tensors[id].SizeBytes());
    }
    std::optional<std::string> fault = run(call);
    for (const auto& [id, buffer] : outputs_) {
      const Tensor& tensor = program_.tensors[id];
      if (!fault)
        fault = FindMismatch(tensor, call.expected[id], buffer.Against(call.end, tensor.SizeBytes()));
    }
    return fault;
  };
}

Checker::Runner Checker::OnCpu(const LoadedKernel& kernel) {
  return OnHost([this, &kernel](const Call& call) {
    const auto place = [&](GuardedBuffer& buffer, int64_t bytes) {
      return call.again ? buffer.Against(call.end, bytes) : Poisoned(buffer, call.end, bytes);
    };
    char* constants = place(constants_, kernel.memory.constant_bytes);
    if (!call.again && kernel.prepare != nullptr)
      kernel.prepare(call.const_inputs.data(), constants, nullptr);
    kernel.entry(call.arguments.data(), constants, place(workspace_, kernel.memory.workspace_bytes));
    return std::nullopt;
  });
}

double TuningBytes(const Program& program) {
  // The data, what is expected of it, and copies for checking and for timing.
  if (program.IsOpaque()) return 6 * CountWork(program).bytes;
  // There are three samples, and timing buffers. The interpreter holds a value and an error bound in f64.
  const Program folded = Fold(program, static_cast<int>(SampleKind::kNonFinite)).program;
  double bytes = 0;
  for (size_t id = 0; id < program.tensors.size(); ++id) {
    const Tensor& tensor = program.tensors[id];
    const int interpreted = tensor.role == Role::kOutput ? 3 * 16 : 16;
    bytes += static_cast<double>(tensor.SizeBytes()) * (tensor.IsGiven() ? 6 : 2) +
             static_cast<double>(folded.tensors[id].Elements()) * interpreted;
  }
  return bytes;
}

}  // namespace hone
