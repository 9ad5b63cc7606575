#include "codegen/cpu/probes.h"

#include <algorithm>

#include "codegen/loop_ir/builder.h"
#include "search_spaces/arithmetic.h"
#include "search_spaces/cpu/dot_roles.h"
#include "search_spaces/graph/access_pattern.h"

namespace hone {
namespace {

constexpr int kReadChains = 12;
constexpr int64_t kArithmeticSteps = 10'000;

// Each thread has `vectors` vectors of the workspace, and updates `chains` totals `steps` times.
using Update =
    std::function<ir::Register(ir::Builder&, ir::Register total,
                               const std::function<ir::Register(const Index&)>& load, const Index& position)>;

LoweredKernel Build(const Target& target, ScalarType type, int chains, int64_t vectors, int64_t steps,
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
    std::vector<ir::Register> totals(chains);
    for (int i = 0; i < chains; ++i) totals[i] = builder.Variable(load(i));
    builder.For("step", {0}, {steps}, [&](const Index& step) {
      for (int i = 0; i < chains; ++i)
        builder.Assign(totals[i], update(builder, totals[i], load, step * chains + i));
    });
    for (int i = 0; i < chains; ++i) builder.Store(at(i), totals[i]);
  });
  return kernel;
}

}  // namespace

Probe ArithmeticProbe(const Target& target, const Program& program) {
  const StageGraph graph = BuildStageGraph(program);
  const auto largest =
      std::ranges::max_element(graph.stages, {}, [](const Stage& stage) { return stage.Points(); });
  const bool any = largest != graph.stages.end();
  const std::optional<DotRoles> dot =
      any ? FindDotRoles(graph, *largest, largest->spatial - 1, target.hardware) : std::nullopt;
  const bool mixed = any && !Analyze(graph, *largest).multiply_add && !dot;
  ScalarType type = any && WidestBytes(*largest) == 8 ? ScalarType::kF64 : ScalarType::kF32;
  if (dot) type = ComputeType(dot->instruction->first);

  const auto update = [&](ir::Builder& builder, ir::Register total, const auto& /*load*/,
                          const Index& position) {
    if (!dot)
      return mixed && position.constant() % 2 == 0 ? builder.Apply(Op::kAdd, {total, total})
                                                   : builder.Apply(Op::kMultiplyAdd, {total, total, total});
    const ir::Register result = builder.NewRegister(builder.TypeOf(total));
    builder.Append({ir::Dot{result, total, total, total, dot->instruction}});
    return result;
  };
  const double per_lane = dot ? 2.0 * dot->instruction->Group() : (mixed ? 1.5 : 2);
  const int64_t lanes = target.isa->vector_bytes / Bytes(type);
  const int chains = target.isa->registers * 3 / 4;
  return {Build(target, type, chains, 64, kArithmeticSteps, update),
          per_lane * static_cast<double>(lanes * chains * kArithmeticSteps * target.threads)};
}

Probe BandwidthProbe(const Target& target, int64_t bytes) {
  const auto add = [](ir::Builder& builder, ir::Register total, const auto& load, const Index& position) {
    return builder.Apply(Op::kAdd, {total, load(position)});
  };
  const int64_t step_bytes = int64_t{target.isa->vector_bytes} * kReadChains * target.threads;
  const int64_t steps = CeilDiv(std::max<int64_t>(bytes, 1), step_bytes);
  return {Build(target, ScalarType::kI32, kReadChains, steps * kReadChains, steps, add),
          static_cast<double>(steps * step_bytes)};
}

}  // namespace hone
