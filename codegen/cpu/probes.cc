#include "codegen/cpu/probes.h"

#include <algorithm>
#include <cmath>

#include "codegen/loop_ir/builder.h"
#include "search_spaces/arithmetic.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

// A step of an arithmetic probe has about this many machine instructions, which gives each kind its share to
// a few percent and fits a processor's cache of decoded instructions.
constexpr double kStepCost = 288;
// A run of about 0.1 ms, beside which starting the threads is nothing.
constexpr int64_t kArithmeticSteps = 1'000;
// Dearer operations take their operands from memory, since a chain of them would be bound by latency.
constexpr int kMostChainedCost = 2;

// The vectors that a step of a bandwidth probe reads or writes.
constexpr int kStepVectors = 12;
// Past the caches more bytes say no more, and only take longer.
constexpr int64_t kLeastBytesPastCaches = 256 << 20;

// One thread's part of a probe's workspace, as vectors of any type.
class Workspace {
 public:
  Workspace(ir::Builder& builder, const Target& target, int64_t vectors, const Index& thread)
      : builder_(builder), target_(target), vectors_(vectors), thread_(thread) {}

  ir::Register Load(ScalarType type, const Index& vector) {
    return builder_.Load(At(type, vector), Lanes(type));
  }
  void Store(const Index& vector, ir::Register value, bool streaming = false) {
    builder_.Store(At(builder_.TypeOf(value).scalar, vector), value, ir::kNone, streaming);
  }

 private:
  int Lanes(ScalarType type) const { return target_.isa->vector_bytes / Bytes(type); }

  ir::Address At(ScalarType type, const Index& vector) {
    const auto [buffer, fresh] = buffers_.try_emplace(type);
    if (fresh)
      buffer->second = builder_.AddBuffer(
          {"data", type, vectors_ * Lanes(type) * target_.threads, ir::Place::kWorkspace, 0});
    return {buffer->second, (thread_ * vectors_ + vector) * Lanes(type) + Index::Variable(ir::kLane)};
  }

  ir::Builder& builder_;
  const Target& target_;
  int64_t vectors_;
  Index thread_;
  std::map<ScalarType, int> buffers_;
};

// Every thread of the target runs `body` on `vectors` vectors of its own.
LoweredKernel OnEveryThread(const Target& target, int64_t vectors,
                            const std::function<void(ir::Builder&, Workspace&)>& body) {
  LoweredKernel kernel{{{.name = kEntryName}},
                       {.workspace_bytes = vectors * target.isa->vector_bytes * target.threads}};
  ir::Builder builder(kernel.functions[0]);
  builder.Parallel(target.threads, [&](const Index& thread) {
    Workspace workspace(builder, target, vectors, thread);
    body(builder, workspace);
  });
  return kernel;
}

// One kind of vector instruction of a probe.
struct Kind {
  Op op;
  ScalarType type;
  const DotInstruction* dot;  // if set, it stands in for `op`
  double needed;              // how many the program needs
  int in_step = 0;

  int Cost() const { return Traits(op).cost; }
};

const DotInstruction* FindDot(const InstructionCount& instruction, const Hardware& hardware) {
  const auto present = [&](const std::string& feature) {
    return std::ranges::count(hardware.features, feature) > 0;
  };
  for (const DotInstruction& dot : DotInstructions()) {
    const bool fits = instruction.factors == std::pair(dot.first, dot.second) ||
                      instruction.factors == std::pair(dot.second, dot.first);
    if (fits && std::ranges::any_of(Split(dot.features, ','), present)) return &dot;
  }
  return nullptr;
}

std::vector<Kind> KindsOf(const Needs& needs, const Target& target, bool uses_dots) {
  std::vector<Kind> kinds;
  for (const InstructionCount& instruction : needs.instructions) {
    const DotInstruction* dot = uses_dots ? FindDot(instruction, target.hardware) : nullptr;
    const int lanes =
        target.isa->vector_bytes / Bytes(instruction.type) * (dot != nullptr ? dot->Group() : 1);
    kinds.push_back({instruction.op, instruction.type, dot, instruction.count / lanes});
  }
  return kinds;
}

// Sets how many of each kind a step has, and returns the share of the program that a step stands for.
double Apportion(std::vector<Kind>& kinds) {
  const auto cost = [](const Kind& kind) { return kind.needed * kind.Cost(); };
  double total_cost = 0;
  for (const Kind& kind : kinds) total_cost += cost(kind);
  // The kind that costs most is exact. Rounding the others down keeps the probe a limit.
  const Kind& chief = *std::ranges::max_element(kinds, {}, cost);
  const double share = std::ceil(chief.needed * kStepCost / total_cost) / chief.needed;
  constexpr double kRoundingError = 1e-6;
  for (Kind& kind : kinds) kind.in_step = static_cast<int>(kind.needed * share + kRoundingError);
  return share;
}

// A step's instructions, with each kind spread evenly among the others.
std::vector<const Kind*> Interleaved(const std::vector<Kind>& kinds) {
  std::multimap<double, const Kind*> by_position;
  for (const Kind& kind : kinds) {
    for (int i = 0; i < kind.in_step; ++i) by_position.emplace((i + 0.5) / kind.in_step, &kind);
  }
  std::vector<const Kind*> step;
  for (const auto& [position, kind] : by_position) step.push_back(kind);
  return step;
}

ir::Register Emit(ir::Builder& builder, const Kind& kind, ir::Register value, ir::Register other) {
  if (kind.dot != nullptr) {
    const ir::Register result = builder.NewRegister(builder.TypeOf(value));
    builder.Append({ir::Dot{result, value, other, other, kind.dot}});
    return result;
  }
  if (kind.op == Op::kMultiplyAdd && IsFloat(kind.type)) return builder.Apply(kind.op, {value, other, value});
  if (kind.op == Op::kMultiplyAdd)
    return builder.Apply(Op::kAdd, {value, builder.Apply(Op::kMultiply, {other, other})});
  const bool unary = kind.op >= Op::kSqrt && kind.op != Op::kPow;
  return unary ? builder.Apply(kind.op, {value}) : builder.Apply(kind.op, {value, other});
}

// Registers in which cheap instructions take turns, so that none waits for the one before it.
class Chains {
 public:
  Chains(ir::Builder& builder, Workspace& workspace, ScalarType type, int count, int first_vector)
      : builder_(builder), first_vector_(first_vector) {
    for (int i = 0; i < count; ++i)
      totals_.push_back(builder.Variable(workspace.Load(type, first_vector + i)));
  }

  // The other operand is the next chain, whose latest result is the oldest.
  void Extend(const Kind& kind) {
    const ir::Register total = totals_[next_];
    next_ = (next_ + 1) % Count(totals_);
    builder_.Assign(total, Emit(builder_, kind, total, totals_[next_]));
  }

  void Store(Workspace& workspace) const {
    for (int i = 0; i < Count(totals_); ++i) workspace.Store(first_vector_ + i, totals_[i]);
  }

 private:
  ir::Builder& builder_;
  int first_vector_;
  std::vector<ir::Register> totals_;
  int next_ = 0;
};

// The workspace has, in vectors:   | chains | operands of dear instructions, which stay 0 | their results |
LoweredKernel ArithmeticKernel(const Target& target, const std::vector<const Kind*>& step) {
  std::map<ScalarType, int> chained;
  int dear = 0;
  for (const Kind* kind : step) ++(kind->Cost() <= kMostChainedCost ? chained[kind->type] : dear);
  // The other registers are for constants and intermediate values.
  const int registers = target.isa->registers * 3 / 4;
  constexpr int kLeastChains = 2;
  const int first_operand = registers + kLeastChains * Count(chained);
  const int first_result = first_operand + dear + 1;

  return OnEveryThread(target, first_result + dear, [&](ir::Builder& builder, Workspace& workspace) {
    std::map<ScalarType, Chains> chains;
    for (int first = 0; const auto& [type, instructions] : chained) {
      const int count = std::max(registers * instructions / (Count(step) - dear), kLeastChains);
      chains.try_emplace(type, builder, workspace, type, count, first);
      first += count;
    }
    builder.For("step", {0}, {kArithmeticSteps}, [&](const Index& /*step*/) {
      for (int slot = 0; const Kind* kind : step) {
        if (kind->Cost() <= kMostChainedCost) {
          chains.at(kind->type).Extend(*kind);
          continue;
        }
        const ir::Register value = workspace.Load(kind->type, first_operand + slot);
        const ir::Register other = workspace.Load(kind->type, first_operand + slot + 1);
        workspace.Store(first_result + slot, Emit(builder, *kind, value, other));
        ++slot;
      }
    });
    for (const auto& [type, chain] : chains) chain.Store(workspace);
  });
}

// The workspace has, in vectors:   | what the steps read | what they write |
LimitProbe BandwidthProbe(const Target& target, int64_t bytes, int writes, bool streaming) {
  const int reads = kStepVectors - writes;
  const int64_t step_bytes = int64_t{target.isa->vector_bytes} * kStepVectors * target.threads;
  const int64_t steps = CeilDiv(bytes, step_bytes);
  const auto body = [&](ir::Builder& builder, Workspace& workspace) {
    // Some processors skip writing zeros over zeros.
    const ir::Register written =
        builder.Constant({ScalarType::kI32, target.isa->vector_bytes / Bytes(ScalarType::kI32)}, 1);
    std::vector<ir::Register> totals(reads);
    for (ir::Register& total : totals) total = builder.Variable(written);
    builder.For("step", {0}, {steps}, [&](const Index& step) {
      for (int i = 0; i < reads; ++i) {
        const ir::Register read = workspace.Load(ScalarType::kI32, step * reads + i);
        builder.Assign(totals[i], builder.Apply(Op::kAdd, {totals[i], read}));
      }
      for (int i = 0; i < writes; ++i) workspace.Store(step * writes + i + steps * reads, written, streaming);
    });
    ir::Register sum = written;
    for (const ir::Register total : totals) sum = builder.Apply(Op::kAdd, {sum, total});
    workspace.Store(0, sum);
  };
  return {OnEveryThread(target, steps * kStepVectors, body), static_cast<double>(steps * step_bytes)};
}

}  // namespace

std::vector<LimitProbe> ArithmeticProbes(const Target& target, const Needs& needs) {
  std::vector<LimitProbe> probes;
  // Some processors' dot products of bf16 are slower than their multiply-adds.
  for (const bool uses_dots : {false, true}) {
    std::vector<Kind> kinds = KindsOf(needs, target, uses_dots);
    if (kinds.empty() || (uses_dots && std::ranges::none_of(kinds, &Kind::dot))) continue;
    const double share = Apportion(kinds) * kArithmeticSteps * target.threads;
    probes.push_back({ArithmeticKernel(target, Interleaved(kinds)), needs.operations * share});
  }
  return probes;
}

std::vector<LimitProbe> BandwidthProbes(const Target& target, const Needs& needs) {
  const double needed_bytes = needs.read_bytes + needs.written_bytes;
  if (needed_bytes < 1) return {};
  const Hardware& hardware = target.hardware;
  const int64_t past_caches = std::max(kLeastBytesPastCaches, 2 * hardware.l3_bytes);
  const int64_t bytes = std::min(static_cast<int64_t>(needed_bytes), past_caches);
  const auto writes = static_cast<int>(std::lround(kStepVectors * needs.written_bytes / needed_bytes));

  std::vector<LimitProbe> probes;
  probes.push_back(BandwidthProbe(target, bytes, writes, /*streaming=*/false));
  const bool in_own_caches = target.cache == CacheMode::kWarm && bytes <= hardware.l2_bytes * target.threads;
  if (writes > 0 && !in_own_caches)
    probes.push_back(BandwidthProbe(target, bytes, writes, /*streaming=*/true));
  if (target.threads > 1 && bytes <= hardware.l2_bytes) {
    // A small footprint is moved sooner than threads can be started.
    Target alone = target;
    alone.threads = 1;
    probes.push_back(BandwidthProbe(alone, bytes, writes, /*streaming=*/false));
  }
  return probes;
}

}  // namespace hone
