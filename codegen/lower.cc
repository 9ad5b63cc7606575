#include "codegen/lower.h"

#include "codegen/group_lowering.h"

namespace hone {

TensorTile::TensorTile(const Tensor& tensor, const Stage& producer, std::span<const Index> starts,
                       std::span<const int64_t> sizes)
    : shape(tensor.shape), corner(shape.size()) {
  for (size_t d = 0; d < shape.size(); ++d) {
    const int axis = producer.subscripts[d].AsVariable();
    if (axis < 0) continue;
    shape[d] = sizes[axis];
    corner[d] = starts[axis];
  }
}

LoweredKernel Lower(const Program& program, const Target& target, const Schedule& schedule) {
  const ScheduledGraph scheduled = ApplySchedule(program, target, schedule);
  LoweredKernel lowered{{{.name = kEntryName}, {.name = kPrepareName}}, {}};
  lowered.functions[0].fused_multiply_add = target.IsGpu() || target.isa->fused_multiply_add;
  ir::Builder entry(lowered.functions[0]);
  ir::Builder prepare(lowered.functions[1]);
  MemoryPlan memory(program, scheduled.graph, entry, prepare, /*scalars_by_value=*/target.IsGpu());
  for (const Group& group : scheduled.groups) {
    (target.IsGpu() ? LowerGroupForGpu
                    : LowerGroupForCpu)({scheduled, group, target, memory, entry, prepare});
  }
  lowered.memory = memory.Finish(lowered.functions[0]);
  if (lowered.memory.constant_bytes == 0) lowered.functions.pop_back();
  return lowered;
}

}  // namespace hone
