#include "codegen/gpu/block.h"
#include "codegen/group_lowering.h"

namespace hone {
namespace {

// A group is one launch. Its stages run one after another in each block, with a barrier between them.
class LaunchLowering {
 public:
  explicit LaunchLowering(const GroupContext& context)
      : context_(context), graph_(context.scheduled.graph), builder_(context.entry), shared_(builder_) {}

  void Run() {
    const Stage& host = graph_.stages[context_.group.host];
    const TileLevel& level = ScheduleOf(context_.group.host).levels[kBlockLevel];
    std::vector<int64_t> counts;
    int64_t blocks = 1;
    for (const int axis : level.order)
      blocks *= counts.emplace_back(CeilDiv(host.axes[axis].extent, level.sizes[axis]));
    int64_t threads = kWarpSize;
    for (const auto& [stage, axes] : context_.group.axes)
      threads = std::max(threads, CountThreads(ScheduleOf(stage)));

    builder_.Launch(blocks, threads, [&](const Index& block, const Index& thread) {
      const std::vector<Index> numbers =
          builder_.Digits(block, counts, [&](int i) { return host.axes[level.order[i]].name; });
      for (const auto& [stage, axes] : context_.group.axes) {
        std::vector<Index> starts(graph_.stages[stage].axes.size());
        for (int i = 0; i < Count(counts); ++i) {
          if (counts[i] > 1) starts[axes[level.order[i]]] = numbers[i] * level.sizes[level.order[i]];
        }
        RunStage(stage, starts, thread, threads);
        if (stage != context_.group.host) builder_.Append({ir::Barrier{}});
      }
      return shared_.most_bytes();
    });
  }

 private:
  const StageSchedule& ScheduleOf(int stage) const { return context_.scheduled.stages[stage]; }

  View ViewOf(int tensor, std::span<const Index> subscripts) const {
    const auto tile = tiles_.find(tensor);
    if (tile != tiles_.end()) return tile->second.second.ViewOf(tile->second.first, subscripts);
    return {context_.memory.Whole(tensor), Flatten(subscripts, graph_.tensors[tensor].shape)};
  }

  void RunStage(int position, const std::vector<Index>& starts, const Index& thread, int64_t threads) {
    const Stage& stage = graph_.stages[position];
    const StageSchedule& schedule = ScheduleOf(position);
    if (context_.IsInternal(stage.tensor)) {
      const Tensor& tensor = graph_.tensors[stage.tensor];
      const TensorTile tile(tensor, stage, starts, schedule.levels[kBlockLevel].sizes);
      if (shared_.used_bytes() + tile.Elements() * Bytes(tensor.type) <= kSharedTemporaryBytes) {
        tiles_.emplace(stage.tensor,
                       std::pair(shared_.Allocate(tensor.name, tensor.type, tile.Elements()), tile));
      }
    }
    BlockStage block{builder_, shared_,  graph_,
                     stage,    schedule, thread,
                     threads,  {},       ViewOf(stage.tensor, stage.subscripts)};
    ForEachNode(stage, [&](const Expr& node) {
      if (node->op == Op::kLoad) block.views[node.get()] = ViewOf(node->id, node->indices);
    });
    const int64_t kept_bytes = shared_.used_bytes();
    SpatialSteps(block, starts, 0, false);
    shared_.Rewind(kept_bytes);
  }

  void SpatialSteps(const BlockStage& block, std::vector<Index> origins, int axis, bool repeats) {
    if (axis == block.stage.spatial) {
      (block.schedule.instruction == Instruction::kMatrix ? EmitMatrixTiles : EmitThreadTiles)(block,
                                                                                               origins);
      // The next step reuses this one's shared memory.
      if (repeats && SharedBytes(graph_, block.stage, block.schedule) > 0) builder_.Append({ir::Barrier{}});
      return;
    }
    const int64_t steps = CeilDiv(block.schedule.levels[kBlockLevel].sizes[axis], block.StepSize(axis));
    builder_.For(block.stage.axes[axis].name, {0}, {steps}, [&](const Index& step) {
      origins[axis] = origins[axis] + step * block.StepSize(axis);
      SpatialSteps(block, origins, axis + 1, repeats || steps > 1);
    });
  }

  const GroupContext& context_;
  const StageGraph& graph_;
  ir::Builder& builder_;
  SharedMemory shared_;
  std::map<int, std::pair<int, TensorTile>> tiles_;  // the temporaries in shared memory, with their buffers
};

}  // namespace

std::vector<Index> BlockStage::WorkerCoordinates(const Index& number) const {
  const std::vector<int>& order = schedule.levels[schedule.instruction == Instruction::kMatrix ? 2 : 3].order;
  std::vector<int64_t> counts;
  for (const int axis : order) counts.push_back(WorkersAlong(schedule, axis));
  const std::vector<Index> digits =
      builder.Digits(number, counts, [&](int i) { return stage.axes[order[i]].name; });
  std::vector<Index> coordinates(order.size());
  for (size_t i = 0; i < order.size(); ++i) coordinates[order[i]] = digits[i];
  return coordinates;
}

void LowerGroupForGpu(const GroupContext& context) { LaunchLowering(context).Run(); }

}  // namespace hone
