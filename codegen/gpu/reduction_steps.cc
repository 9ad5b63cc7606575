#include <numeric>

#include "codegen/gpu/block.h"
#include "codegen/long_sums.h"

namespace hone {
namespace {

// Copies of a tile beyond this many for each thread are made in a loop.
constexpr int64_t kMostUnrolledCopies = 8;

struct SharedOperand {
  Expr load;
  SharedTile layout;
  int buffer = 0;
};

// With a depth of D, the tiles of the next D - 1 steps are on their way while one is used:
//
//   for s in 0 .. D-1: fetch(s)
//   for s in steps:    await(s); barrier; fetch(s + D-1); consume(s)
//
// The barrier makes step s visible to all, and shows that all are done with the slot of step s - 1,
// which the fetch overwrites.
class Pipeline {
 public:
  Pipeline(const BlockStage& block, const std::vector<Index>& origins)
      : block_(block), builder_(block.builder), stage_(block.stage), origins_(origins) {
    for (const int axis : block.schedule.levels[kStepLevel].order) {
      if (stage_.IsSpatial(axis)) continue;
      axes_.push_back(axis);
      const int64_t extent =
          std::min(stage_.axes[axis].extent, block.schedule.levels[kBlockLevel].sizes[axis]);
      steps_ *= counts_.emplace_back(CeilDiv(extent, block.StepSize(axis)));
    }
    for (const Staging& staging : block.schedule.stagings) {
      const Expr load = Operands(stage_)[staging.operand];
      const Tensor& tensor = block.graph.tensors[load->id];
      const SharedTile layout = PlanSharedTile(block.graph, block.schedule, *load);
      operands_.push_back(
          {load, layout,
           block.shared.Allocate(tensor.name + ".shared", tensor.type, layout.elements * depth_)});
    }
  }

  void Run(const Totals& accumulators, int64_t roundings, const Consume& consume) {
    const int64_t steps_per_block = std::max<int64_t>(kBlockTerms / roundings, 1);
    std::optional<BlockTotals> totals;
    if (HasLongSum(stage_) && steps_ > steps_per_block)
      totals.emplace(builder_, stage_, accumulators, CeilDiv(steps_, steps_per_block));

    builder_.For("ahead", {0}, {depth_ - 1}, [&](const Index& step) { Fetch(step); });
    builder_.For("step", {0}, {steps_}, [&](const Index& step) {
      if (depth_ > 1) builder_.Append({ir::AwaitCopies{depth_ - 2}});
      if (!operands_.empty()) {
        builder_.Append({ir::Barrier{}});
        Fetch(step + (depth_ - 1));
        if (depth_ == 1) builder_.Append({ir::Barrier{}});
      }
      const std::vector<Index> origins = OriginsOf(step);
      const Index slot = SlotOf(step);
      Views views = block_.views;
      for (const SharedOperand& operand : operands_)
        views[operand.load.get()] = SharedView(operand, origins, slot);
      consume(origins, views);
      if (totals) builder_.If({(step + 1).Remainder(steps_per_block) * -1}, [&] { totals->EndBlock(); });
    });
    if (totals) totals->Finish();
  }

 private:
  std::vector<Index> OriginsOf(const Index& step) {
    const std::vector<Index> numbers =
        builder_.Digits(step, counts_, [&](int i) { return stage_.axes[axes_[i]].name; });
    std::vector<Index> origins = origins_;
    for (size_t i = 0; i < axes_.size(); ++i)
      origins[axes_[i]] = origins[axes_[i]] + numbers[i] * block_.StepSize(axes_[i]);
    return origins;
  }

  Index SlotOf(const Index& step) { return builder_.Let("slot", step.Remainder(depth_), {0, depth_ - 1}); }

  static View SharedView(const SharedOperand& operand, const std::vector<Index>& origins, const Index& slot) {
    View view{.buffer = operand.buffer, .base = slot * operand.layout.elements, .padded = true};
    for (const int axis : operand.layout.source_order) {
      view.offset = view.offset + Index::Variable(axis) * operand.layout.strides[axis];
      view.base = view.base - origins[axis] * operand.layout.strides[axis];
    }
    return view;
  }

  void Fetch(const Index& step) {
    builder_.If({Index(steps_ - 1) - step}, [&] {
      const std::vector<Index> origins = OriginsOf(step);
      const Index slot = SlotOf(step);
      for (const SharedOperand& operand : operands_)
        CopyTile(operand, origins, SharedView(operand, origins, slot));
    });
    if (depth_ > 1) builder_.Append({ir::CommitCopies{}});
  }

  // The most elements along `axis` that are contiguous and aligned wherever a copy starts.
  int CopyWidth(const SharedOperand& operand, int axis) const {
    const Index& offset = block_.views.at(operand.load.get()).offset;
    if (offset.Coefficient(axis) != 1 || offset.UsesInQuotient(axis)) return 1;
    int64_t width = std::gcd<int64_t>(kGpuVectorBytes / Bytes(builder_.buffer(operand.buffer).type),
                                      block_.StepSize(axis));
    for (const Index& part : {offset - Index::Variable(axis), block_.views.at(operand.load.get()).base}) {
      width = std::gcd(width, part.constant());
      for (const Index::Term& term : part.terms()) width = std::gcd(width, term.coefficient);
    }
    return static_cast<int>(width);
  }

  // Consecutive threads take consecutive pieces of the operand, so that their reads coalesce.
  void CopyTile(const SharedOperand& operand, const std::vector<Index>& origins, const View& destination) {
    const std::vector<int>& axes = operand.layout.source_order;
    const int width = axes.empty() ? 1 : CopyWidth(operand, axes.back());
    std::vector<int64_t> counts;
    int64_t pieces = 1;
    for (const int axis : axes)
      pieces *= counts.emplace_back(block_.StepSize(axis) / (axis == axes.back() ? width : 1));

    const auto copy = [&](const Index& round) {
      const Index piece = round * block_.threads + block_.thread;
      builder_.If({Index(pieces - 1) - piece}, [&] {
        const std::vector<Index> numbers =
            builder_.Digits(piece, counts, [&](int i) { return stage_.axes[axes[i]].name; });
        Tile tile{.vector_axis = width > 1 ? axes.back() : -1, .lanes = width, .limits = stage_.Extents()};
        for (const Index& origin : origins) tile.sides.push_back({origin, 1});
        for (int i = 0; i < Count(axes); ++i) {
          const int64_t run = i == Count(axes) - 1 ? width : 1;
          tile.sides[axes[i]] = {origins[axes[i]] + numbers[i] * run, run};
        }
        CopyPiece(operand, tile, destination);
      });
    };
    const int64_t rounds = CeilDiv(pieces, block_.threads);
    if (rounds > kMostUnrolledCopies) return builder_.For("round", {0}, {rounds}, copy);
    for (int64_t round = 0; round < rounds; ++round) copy(round);
  }

  void CopyPiece(const SharedOperand& operand, const Tile& tile, const View& destination) {
    TileEvaluator evaluator(builder_, block_.views, tile);
    const Position first(tile.sides.size());
    const View& source = block_.views.at(operand.load.get());
    const std::optional<ir::Register> mask = evaluator.Readable(source, first, operand.load->guards);
    const ir::Address to = evaluator.Locate(destination, first);
    const int bytes = tile.lanes * Bytes(builder_.buffer(operand.buffer).type);
    const bool one_piece = mask && (*mask == ir::kNone || builder_.TypeOf(*mask).lanes == 1) &&
                           (tile.lanes == 1 || to.offset.Coefficient(ir::kLane) == 1);
    if (depth_ > 1 && one_piece && bytes >= 4 && builder_.buffer(source.buffer).place != ir::Place::kShared) {
      return builder_.Append({ir::AsyncCopy{to, evaluator.Locate(source, first), bytes, *mask}});
    }
    evaluator.Write(destination, first, evaluator.ReadRaw(source, first, operand.load->guards));
  }

  const BlockStage& block_;
  ir::Builder& builder_;
  const Stage& stage_;
  const std::vector<Index>& origins_;
  const int depth_ = block_.schedule.pipeline_depth;
  std::vector<int> axes_;
  std::vector<int64_t> counts_;
  int64_t steps_ = 1;
  std::vector<SharedOperand> operands_;
};

}  // namespace

void EmitReductionSteps(const BlockStage& block, const std::vector<Index>& origins,
                        const Totals& accumulators, int64_t roundings, const Consume& consume) {
  Pipeline(block, origins).Run(accumulators, roundings, consume);
}

}  // namespace hone
