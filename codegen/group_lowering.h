// What the back ends' lowerings of a group have in common.
#pragma once

#include "codegen/memory_plan.h"
#include "codegen/view.h"
#include "search_spaces/legality.h"

namespace hone {

struct GroupContext {
  const ScheduledGraph& scheduled;
  const Group& group;
  const Target& target;
  MemoryPlan& memory;
  ir::Builder& entry;
  ir::Builder& prepare;

  // Whether the tensor is a temporary that only this group's tiles see.
  bool IsInternal(int tensor) const {
    const int producer = scheduled.graph.Producer(tensor);
    return scheduled.graph.tensors[tensor].role == Role::kTemporary && producer != group.host &&
           group.axes.contains(producer);
  }

  // Where a stage's part of the host's tile starts along each of its axes.
  std::vector<Index> StartsOf(int stage, std::span<const Index> host_starts) const {
    std::vector<Index> starts(scheduled.graph.stages[stage].axes.size());
    for (size_t axis = 0; axis < host_starts.size(); ++axis) {
      if ((group.tied >> axis & 1) != 0) starts[group.axes.at(stage)[axis]] = host_starts[axis];
    }
    return starts;
  }
};

// The part of a stage's tensor that one tile holds.
struct TensorTile {
  std::vector<int64_t> shape;
  std::vector<Index> corner;

  // `starts` and `sizes` are the tile's, for each axis of the producer.
  TensorTile(const Tensor& tensor, const Stage& producer, std::span<const Index> starts,
             std::span<const int64_t> sizes);

  int64_t Elements() const { return Tensor{.shape = shape}.Elements(); }
  View ViewOf(int buffer, std::span<const Index> subscripts) const {
    return {buffer, Flatten(subscripts, shape), Flatten(corner, shape) * -1};
  }
};

void LowerGroupForCpu(const GroupContext& context);
void LowerGroupForGpu(const GroupContext& context);

}  // namespace hone
