#include "codegen/cpu/probes.h"

#include "codegen/loop_ir/builder.h"
#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

constexpr int kChains = 12;
constexpr int64_t kArithmeticSteps = 20'000;

// Each thread has `vectors` vectors of the workspace, and updates kChains totals `steps` times.
using Update =
    std::function<ir::Register(ir::Builder&, ir::Register total,
                               const std::function<ir::Register(const Index&)>& load, const Index& position)>;

LoweredKernel Build(const Target& target, ScalarType type, int64_t vectors, int64_t steps,
                    const Update& update) {
  const int lanes = target.isa->vector_bytes / Bytes(type);
  const int64_t elements = vectors * lanes * target.threads;
  LoweredKernel kernel{{{.name = kEntryName}}, {.workspace_bytes = elements * Bytes(type)}};
  ir::Builder builder(kernel.functions[0]);
  const int data = builder.AddBuffer({"data", type, elements, ir::Place::kWorkspace, 0});
  builder.Parallel(target.threads, [&](const Index& task) {
    const auto at = [&](const Index& vector) {
      return ir::Address{data, (task * vectors + vector) * lanes + Index::Variable(ir::kLane)};
    };
    const auto load = [&](const Index& vector) { return builder.Load(at(vector), lanes); };
    std::vector<ir::Register> totals(kChains);
    for (int i = 0; i < kChains; ++i) totals[i] = builder.Variable(load(i));
    builder.For("step", {0}, {steps}, [&](const Index& step) {
      for (int i = 0; i < kChains; ++i)
        builder.Assign(totals[i], update(builder, totals[i], load, step * kChains + i));
    });
    for (int i = 0; i < kChains; ++i) builder.Store(at(i), totals[i]);
  });
  return kernel;
}

}  // namespace

Probe ArithmeticProbe(const Target& target, ScalarType type) {
  const auto multiply_add = [](ir::Builder& builder, ir::Register total, const auto& /*load*/,
                               const Index& /*position*/) {
    return builder.Apply(Op::kMultiplyAdd, {total, total, total});
  };
  const int64_t lanes = target.isa->vector_bytes / Bytes(type);
  return {Build(target, type, 64, kArithmeticSteps, multiply_add),
          static_cast<double>(2 * lanes * kChains * kArithmeticSteps * target.threads)};
}

Probe BandwidthProbe(const Target& target, int64_t bytes) {
  const auto add = [](ir::Builder& builder, ir::Register total, const auto& load, const Index& position) {
    return builder.Apply(Op::kAdd, {total, load(position)});
  };
  const int64_t step_bytes = int64_t{target.isa->vector_bytes} * kChains * target.threads;
  const int64_t steps = CeilDiv(std::max<int64_t>(bytes, 1), step_bytes);
  return {Build(target, ScalarType::kI32, steps * kChains, steps, add),
          static_cast<double>(steps * step_bytes)};
}

}  // namespace hone
