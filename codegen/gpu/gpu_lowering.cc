#include <numeric>

#include "codegen/conditions.h"
#include "codegen/gpu/block.h"
#include "codegen/gpu/tile_order.h"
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
    const StageSchedule& schedule = ScheduleOf(context_.group.host);
    for (const auto& [stage, axes] : context_.group.axes)
      threads_ = std::max(threads_, CountThreads(ScheduleOf(stage)));
    const ir::LaunchShape shape{CountTiles(host, schedule), threads_, schedule.launch.resident_blocks};
    builder_.Launch(shape, [&](const Index& block, const Index& thread) {
      thread_ = thread;
      starts_ = TileStarts(builder_, host, schedule, block);
      schedule.online_step > 0 ? RunSteps(schedule) : RunMembers(0);
      RunStage(context_.group.host, StartsOf(context_.group.host, 0));
      return shared_.most_bytes();
    });
  }

 private:
  const StageSchedule& ScheduleOf(int stage) const { return context_.scheduled.stages[stage]; }

  std::vector<Index> StartsOf(int position, const Index& step) const {
    std::vector<Index> starts = context_.StartsOf(position, starts_);
    if (const int axis = graph_.stages[position].SteppedAxis(); axis >= 0)
      starts[axis] = step * ScheduleOf(context_.group.host).online_step;
    return starts;
  }

  void RunMembers(const Index& step) {
    for (const auto& [stage, axes] : context_.group.axes) {
      if (stage == context_.group.host) continue;
      if (!graph_.stages[stage].Initial()) Place(stage, StartsOf(stage, step));
      RunStage(stage, StartsOf(stage, step));
      builder_.Append({ir::Barrier{}});
    }
  }

  void RunSteps(const StageSchedule& schedule) {
    for (const auto& [stage, axes] : context_.group.axes) {
      if (const std::optional<double> initial = graph_.stages[stage].Initial()) Initialize(stage, *initial);
    }
    builder_.Append({ir::Barrier{}});
    std::vector<Index> ends = UnmaskedSteps(graph_, context_.group, starts_,
                                            schedule.levels[kBlockLevel].sizes, schedule.online_step);
    ends.emplace_back(CeilDiv(graph_.SteppedExtent(context_.group.host), schedule.online_step));
    builder_.For("step", {0}, std::move(ends), [&](const Index& step) { RunMembers(step); });
  }

  // The threads take the points of the stage's tile in turn.
  void Initialize(int position, double initial) {
    const Stage& stage = graph_.stages[position];
    const std::vector<Index> starts = StartsOf(position, 0);
    Place(position, starts);
    const auto sizes = std::span(ScheduleOf(position).levels[kBlockLevel].sizes).first(stage.spatial);
    const int64_t points = std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
    builder_.For("round", {0}, {(Index(points + threads_ - 1) - thread_).Quotient(threads_)},
                 [&](const Index& round) {
                   const std::vector<Index> offsets = builder_.Digits(
                       round * threads_ + thread_, sizes, [&](int axis) { return stage.axes[axis].name; });
                   Tile tile{.limits = stage.Extents()};
                   for (int axis = 0; axis < Count(starts); ++axis)
                     tile.sides.push_back({starts[axis] + (stage.IsSpatial(axis) ? offsets[axis] : 0), 1});
                   TileEvaluator(builder_, {}, tile)
                       .Write(ViewOf(stage.tensor, stage.subscripts), Position(starts.size()),
                              builder_.Constant({stage.value->type, 1}, initial));
                 });
  }

  View ViewOf(int tensor, std::span<const Index> subscripts) const {
    const auto tile = tiles_.find(tensor);
    if (tile != tiles_.end()) return tile->second.second.ViewOf(tile->second.first, subscripts);
    return {context_.memory.Whole(tensor), Flatten(subscripts, graph_.tensors[tensor].shape)};
  }

  void Place(int position, const std::vector<Index>& starts) {
    const Stage& stage = graph_.stages[position];
    const Tensor& tensor = graph_.tensors[stage.tensor];
    const TensorTile tile(tensor, stage, starts, ScheduleOf(position).levels[kBlockLevel].sizes);
    if (context_.IsInternal(stage.tensor) &&
        shared_.used_bytes() + tile.Elements() * Bytes(tensor.type) <= kSharedTemporaryBytes) {
      tiles_.emplace(stage.tensor,
                     std::pair(shared_.Allocate(tensor.name, tensor.type, tile.Elements()), tile));
    }
  }

  void RunStage(int position, const std::vector<Index>& starts) {
    const Stage& stage = graph_.stages[position];
    BlockStage block{builder_,
                     shared_,
                     graph_,
                     stage,
                     ScheduleOf(position),
                     thread_,
                     threads_,
                     {},
                     ViewOf(stage.tensor, stage.subscripts)};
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
  int64_t threads_ = kWarpSize;
  Index thread_;
  std::vector<Index> starts_;                        // of the block's tile of the host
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
