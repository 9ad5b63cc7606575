#include <algorithm>

#include "codegen/conditions.h"
#include "codegen/cpu/register_loops.h"
#include "codegen/cpu/staging.h"
#include "codegen/cpu/tile_loops.h"
#include "codegen/group_lowering.h"
#include "codegen/long_sums.h"
#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

// The stages of a group that are still going down the host's loops together. The last one owns the loops.
using Nests = std::vector<Nest>;

class GroupLowering {
 public:
  explicit GroupLowering(const GroupContext& context)
      : context_(context),
        graph_(context.scheduled.graph),
        group_(context.group),
        memory_(context.memory),
        entry_(context.entry) {}

  void Run() {
    Nests nests;
    for (const auto& [stage, axes] : group_.axes) nests.push_back(StartNest(stage));
    threads_ = CountTasks(nests.back(), nests.back().schedule->levels[0], context_.target.threads);
    for (Nest& nest : nests) {
      for (const Staging& staging : nest.schedule->stagings) {
        if (staging.memory != Memory::kThread) StageOperand(nest, staging);
      }
    }
    memory_.StartThreads(threads_);
    Level(std::move(nests), 0, 0);
  }

 private:
  // An internal temporary gets its views when its tile is reached.
  Nest StartNest(int position) {
    const Stage& stage = graph_.stages[position];
    Nest nest{&stage, &context_.scheduled.stages[position]};
    if (nest.schedule->instruction == Instruction::kDot)
      nest.dot = FindDotRoles(graph_, stage, nest.schedule->vector_axis, context_.target.hardware);
    for (const Axis& axis : stage.axes) nest.box.push_back(Span::Whole(axis.extent));
    const std::vector<Expr> operands = Operands(stage);
    for (const Staging& staging : nest.schedule->stagings) {
      const Node& operand = *operands[staging.operand];
      if (staging.memory == Memory::kConstant)
        nest.views[&operand] = {memory_.ConstantSource(operand.id), graph_.Address(operand)};
    }
    ForEachNode(stage, [&](const Expr& node) {
      if (node->op != Op::kLoad || context_.IsInternal(node->id) || nest.views.contains(node.get())) return;
      nest.views[node.get()] = {memory_.Whole(node->id), graph_.Address(*node)};
    });
    if (!context_.IsInternal(stage.tensor))
      nest.output = {memory_.Whole(stage.tensor), graph_.Address(stage)};
    nest.output.streaming = nest.schedule->streaming_stores;
    const int result = graph_.stages[group_.host].tensor;
    if (position != group_.host && graph_.tensors[result].shape == graph_.tensors[stage.tensor].shape &&
        !context_.scheduled.stages[group_.host].streaming_stores) {
      nest.host_output = View{memory_.Whole(result), graph_.Address(stage)};
    }
    return nest;
  }

  // Copies the operand's part inside the nest's box, and points the nest at the copy.
  void StageOperand(Nest& nest, const Staging& staging) {
    const Expr operand = Operands(*nest.stage)[staging.operand];
    const Tensor& tensor = graph_.tensors[operand->id];
    StagingPlan plan = PlanStaging(nest, staging.operand, tensor.type,
                                   staging.memory == Memory::kWorkspace ? static_cast<int>(threads_) : 1);
    const bool ahead = staging.memory == Memory::kConstant;
    const ir::Place place = staging.memory == Memory::kThread ? ir::Place::kThread : ir::Place::kWorkspace;
    plan.view.buffer = memory_.Allocate(tensor.name + ".staged", plan.type, plan.elements,
                                        ahead ? ir::Place::kConstants : place);

    Nest copy{&plan.copy, &plan.schedule, std::nullopt, plan.box, plan.sources, plan.view};
    if (ahead) copy.output.buffer = context_.prepare.AddBuffer(entry_.buffer(plan.view.buffer));
    ir::Builder& builder = ahead ? context_.prepare : entry_;
    if (plan.schedule.levels.size() == 1) {
      EmitRegisterLoops(builder, copy);
    } else {
      EmitThreadLevel(builder, copy, plan.schedule.levels[0], context_.target.threads,
                      [&](const std::vector<Span>& box) {
                        copy.box = box;
                        EmitRegisterLoops(builder, copy);
                      });
    }
    plan.view.offset = plan.view.offset.Substitute(plan.copy_axes);
    nest.views[operand.get()] = plan.view;
  }

  // The axis of `nest` that follows axis `axis` of the last of `nests`, or -1.
  int Follower(const Nests& nests, const Nest& nest, int axis) const {
    if (&nest == &nests.back()) return axis;
    const bool tied = (group_.tied >> axis & 1) != 0;
    return tied ? group_.axes.at(static_cast<int>(nest.stage - graph_.stages.data()))[axis] : -1;
  }

  void Narrow(Nests& nests, int axis, const Span& span) const {
    for (Nest& nest : nests) {
      if (const int own = Follower(nests, nest, axis); own >= 0) nest.box[own] = span;
    }
  }

  // Stages what is due at level `number`, once the last loop that moves it is open. `opened` is the
  // loop just opened, and `inner` those still to come.
  void StageOperands(Nests& nests, int number, int opened, std::span<const int> inner) {
    for (Nest& nest : nests) {
      for (const Staging& staging : nest.schedule->stagings) {
        if (staging.memory != Memory::kThread || staging.level != number) continue;
        const uint64_t used = Operands(*nest.stage)[staging.operand]->axis_mask;
        const auto moves = [&](int axis) {
          const int own = Follower(nests, nest, axis);
          return own >= 0 && (used >> own & 1) != 0;
        };
        if ((opened < 0 || moves(opened)) && std::ranges::none_of(inner, moves)) StageOperand(nest, staging);
      }
    }
  }

  // `own` counts the levels of the last nest, and `number` also those of a host above it.
  void Level(Nests nests, int own, int number) {
    const Nest& owner = nests.back();
    const TileLevel& level = owner.schedule->levels[own];
    if (level.binding == Binding::kUnrolled) return Registers(std::move(nests.back()));
    if (level.binding == Binding::kCpuThread) {
      return EmitThreadLevel(entry_, owner, level, context_.target.threads,
                             [&](const std::vector<Span>& box) {
                               Nests inside = nests;
                               for (int axis = 0; axis < Count(box); ++axis) Narrow(inside, axis, box[axis]);
                               SerialLoops(std::move(inside), own, number, -1, {});
                             });
    }
    std::vector<int> loops = level.order;
    std::erase_if(loops, [&](int axis) { return level.sizes[axis] >= owner.box[axis].size; });
    SerialLoops(std::move(nests), own, number, -1, loops);
  }

  void SerialLoops(Nests nests, int own, int number, int opened, std::span<const int> loops) {
    StageOperands(nests, number, opened, loops);
    if (loops.empty()) {
      if (nests.size() > 1 && nests[0].schedule->host_level == number) RunMembers(nests, number);
      return Level(std::move(nests), own + 1, number + 1);
    }
    const int axis = loops[0];
    const Nest& owner = nests.back();
    EmitTileLoop(entry_, owner.stage->axes[axis].name, owner.box[axis],
                 owner.schedule->levels[own].sizes[axis], [&](const Span& span) {
                   Nests inside = nests;
                   Narrow(inside, axis, span);
                   SerialLoops(std::move(inside), own, number, axis, loops.subspan(1));
                 });
  }

  // Computes each member for the current tile, and leaves the host alone in `nests`.
  void RunMembers(Nests& nests, int number) {
    const auto run = [&] {
      for (Nest& nest : std::span(nests).first(nests.size() - 1)) {
        if (context_.IsInternal(nest.stage->tensor) && !nest.stage->Initial()) PlaceInTile(nests, nest);
        Level({nest}, 0, number + 1);
      }
    };
    nests.back().schedule->online_step > 0 ? RunSteps(nests, run) : run();
    nests.erase(nests.begin(), nests.end() - 1);
  }

  void RunSteps(Nests& nests, const ir::Builder::Body& run) {
    for (Nest& nest : nests) {
      if (nest.stage->Initial()) PlaceInTile(nests, nest);
    }
    const int64_t step = nests.back().schedule->online_step;
    std::vector<Index> starts;
    std::vector<int64_t> sizes;
    for (const Span& span : nests.back().box) {
      starts.push_back(span.start);
      sizes.push_back(span.size);
    }
    const auto in_step = [&](const Span& span) {
      for (Nest& nest : nests) {
        if (nest.stage->SteppedAxis() >= 0) nest.box[nest.stage->SteppedAxis()] = span;
      }
      run();
    };
    EmitTileLoop(entry_, "step", Span::Whole(graph_.SteppedExtent(group_.host)), step, in_step,
                 UnmaskedSteps(graph_, group_, starts, sizes, step));
  }

  void Fill(int buffer, double value) {
    const ir::Buffer about = entry_.buffer(buffer);
    const int lanes = context_.target.isa->vector_bytes / Bytes(about.type);
    entry_.For("fill", {0}, {about.elements / lanes}, [&](const Index& vector) {
      entry_.Store({buffer, vector * lanes + Index::Variable(ir::kLane)},
                   entry_.Constant({about.type, lanes}, value));
    });
  }

  void PlaceInTile(Nests& nests, Nest& producer) {
    const Tensor& tensor = graph_.tensors[producer.stage->tensor];
    std::vector<Index> starts;
    std::vector<int64_t> sizes;
    for (const Span& span : producer.box) {
      starts.push_back(span.start);
      sizes.push_back(span.size);
    }
    TensorTile tile(tensor, *producer.stage, starts, sizes);
    if (tile.shape.size() > 1) tile.shape.back() = PaddedRowLength(tile.shape.back(), tensor.type);
    const int buffer =
        memory_.Allocate(tensor.name, tensor.type,
                         RoundUp(tile.Elements(), kBufferAlignment / Bytes(tensor.type)), ir::Place::kThread);
    if (const std::optional<double> initial = producer.stage->Initial()) Fill(buffer, *initial);
    producer.output = tile.ViewOf(buffer, producer.stage->subscripts);
    for (Nest& nest : nests) {
      ForEachNode(*nest.stage, [&](const Expr& node) {
        if (node->op == Op::kLoad && node->id == producer.stage->tensor)
          nest.views[node.get()] = tile.ViewOf(buffer, node->indices);
      });
    }
  }

  void Registers(Nest nest) {
    const Stage& stage = *nest.stage;
    const Tensor& tensor = graph_.tensors[stage.tensor];
    // A step's part of an online reduction is complete in itself.
    if (stage.SteppedAxis() < stage.spatial &&
        std::ranges::any_of(std::span(nest.box).subspan(stage.spatial), &Span::IsCut)) {
      int64_t tiles = 1;
      for (int axis = stage.spatial; axis < Count(stage.axes); ++axis)
        tiles *= CeilDiv(stage.axes[axis].extent, nest.box[axis].size);
      for (const Reduction& reduction : stage.reductions) {
        const ScalarType type = TotalType(stage, reduction, tiles);
        if (nest.partials.empty() && tensor.type == type && type == reduction.term->type) {
          nest.partials.push_back(nest.output);
        } else {
          nest.partials.push_back(
              {memory_.Allocate(tensor.name + ".partial", type, tensor.Elements(), ir::Place::kWorkspace),
               graph_.Address(stage)});
        }
      }
    }
    EmitRegisterLoops(entry_, nest);
  }

  const GroupContext& context_;
  const StageGraph& graph_;
  const Group& group_;
  MemoryPlan& memory_;
  ir::Builder& entry_;
  int64_t threads_ = 1;
};

}  // namespace

void LowerGroupForCpu(const GroupContext& context) { GroupLowering(context).Run(); }

}  // namespace hone
