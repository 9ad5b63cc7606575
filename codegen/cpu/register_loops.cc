#include "codegen/cpu/register_loops.h"

#include <algorithm>

#include "codegen/conditions.h"
#include "codegen/cpu/prefetch.h"
#include "codegen/cpu/segments.h"
#include "codegen/cpu/tile_results.h"
#include "codegen/long_sums.h"
#include "search_spaces/arithmetic.h"
#include "search_spaces/legality.h"

namespace hone {
namespace {

// Borders are split off only while the copies of the innermost code stay within these.
constexpr int64_t kMostCopies = 36;
constexpr int64_t kMostCopiedCost = 12'000;
constexpr size_t kMostInvariants = 16;

// Where a long sum's blocks end: after every `turns` turns of the loop at `depth` of the order.
struct Blocks {
  int depth = 0;
  int64_t turns = 0;
  int64_t count = 0;
};

// Cuts the innermost loop in which an accumulator would take too many terms, if there is one.
std::optional<Blocks> PlanBlocks(const Nest& nest) {
  const Stage& stage = *nest.stage;
  if (!HasLongSum(stage)) return std::nullopt;
  const TileLevel& level = nest.schedule->levels.back();
  int64_t unrolled = 1;
  for (int axis = stage.spatial; axis < Count(stage.axes); ++axis)
    unrolled *= level.sizes[axis] / (axis == nest.schedule->vector_axis ? nest.schedule->lanes : 1);
  int64_t terms = CeilDiv(unrolled, nest.schedule->accumulators);

  std::optional<Blocks> blocks;
  for (int depth = Count(stage.axes) - 1; depth >= stage.spatial; --depth) {
    const int axis = level.order[depth];
    const int64_t turns = CeilDiv(nest.box[axis].size, level.sizes[axis]);
    if (blocks) {
      blocks->count *= turns;
    } else if (terms * turns <= kBlockTerms) {
      terms *= turns;
    } else {
      const int64_t count = CeilDiv(turns, std::max<int64_t>(kBlockTerms / terms, 1));
      blocks = {depth, CeilDiv(turns, count), count};
    }
  }
  return blocks;
}

class RegisterLoops {
 public:
  RegisterLoops(ir::Builder& builder, const Nest& nest)
      : builder_(builder),
        nest_(nest),
        stage_(*nest.stage),
        level_(nest.schedule->levels.back()),
        tile_{std::vector<Tile::Side>(stage_.axes.size()), nest.schedule->vector_axis, nest.schedule->lanes},
        ranges_(Ranges(stage_.axes)),
        blocks_(PlanBlocks(nest)) {
    uint64_t unrolled = 0;
    int64_t cost = stage_.reductions.empty() ? Cost(stage_.value) + 1 : TermCost(stage_);
    for (int axis = 0; axis < Count(stage_.axes); ++axis) {
      if (level_.sizes[axis] > 1) unrolled |= uint64_t{1} << axis;
      cost *= level_.sizes[axis] / (axis == tile_.vector_axis ? tile_.lanes : 1);
    }
    most_copies_ = std::min(kMostCopies, kMostCopiedCost / cost);
    if (nest.schedule->split_borders) borders_ = AllConditions(stage_);
    // A condition that is the same over a whole tile costs one branch, and needs no border.
    std::erase_if(borders_,
                  [&](const Index& condition) { return (condition.VariableMask() & unrolled) == 0; });

    for (const Reduction& reduction : stage_.reductions)
      term_conditions_.push_back(TermConditions(reduction));
    if (!term_conditions_.empty()) skippable_ = term_conditions_[0];
    for (const std::vector<Index>& conditions : term_conditions_) {
      std::erase_if(skippable_,
                    [&](const Index& condition) { return std::ranges::count(conditions, condition) == 0; });
    }
    std::ranges::copy(ResultConditions(stage_), std::back_inserter(skippable_));
  }

  void Run() { SpatialLoops(0); }

 private:
  // Computes, before an innermost loop along the vector axis, the few scalars that it does not change.
  // LLVM would not: for all it knows, the loop's stores overwrite them.
  std::optional<TileEvaluator> HoistInvariants(int depth) {
    if (depth != Count(stage_.axes) - 1 || level_.order[depth] != tile_.vector_axis) return std::nullopt;
    const auto invariant = [&](const Expr& node) { return (node->axis_mask >> tile_.vector_axis & 1) == 0; };
    std::vector<Expr> nodes;
    const auto collect = [&](const Expr& node) {
      if (!invariant(node))
        std::ranges::copy_if(node->operands, std::back_inserter(nodes), [&](const Expr& operand) {
          return invariant(operand) && operand->op != Op::kConstant;
        });
    };
    for (const Reduction& reduction : stage_.reductions) ForEachNode(reduction.term, collect);
    if (stage_.reductions.empty()) ForEachNode(stage_.value, collect);
    const std::vector<Position> positions = Positions(tile_, std::span(level_.order).first(depth));
    if (nodes.size() * positions.size() > kMostInvariants) return std::nullopt;
    TileEvaluator evaluator(builder_, nest_.views, tile_);
    for (const Position& position : positions) {
      for (const Expr& node : nodes) evaluator.Value(node, position);
    }
    return evaluator;
  }

  // The loop at `depth` of the order, cut into blocks if it is the one that ends a long sum's.
  void Loop(int depth, std::vector<Index> begins, std::vector<Index> ends,
            const ir::Builder::LoopBody& body) {
    const std::string& name = stage_.axes[level_.order[depth]].name;
    if (!blocks_ || blocks_->depth != depth)
      return builder_.For(name, std::move(begins), std::move(ends), body);
    const int64_t turns = blocks_->turns;
    std::vector<Index> first_blocks = begins;
    std::vector<Index> end_blocks = ends;
    for (Index& begin : first_blocks) begin = begin.Quotient(turns);
    for (Index& end : end_blocks) end = (end + (turns - 1)).Quotient(turns);
    builder_.For("block", std::move(first_blocks), std::move(end_blocks), [&](const Index& block) {
      begins.push_back(block * turns);
      ends.push_back((block + 1) * turns);
      builder_.For(name, begins, ends, body);
      block_totals_->EndBlock();
    });
  }

  // Calls `body` inside a loop over each segment of the axis at `depth` of the order.
  void Loops(int depth, const ir::Builder::Body& body) {
    const int axis = level_.order[depth];
    const int64_t size = level_.sizes[axis];
    const Span& span = nest_.box[axis];
    SegmentRequest request{axis, stage_.axes[axis].extent, size, borders_, ranges_, !stage_.IsSpatial(axis)};
    std::vector<Segment> segments = SplitAxis(request);
    if (copies_ * Count(segments) > most_copies_) {
      request.conditions = {};
      segments = SplitAxis(request);
    }
    const Interval outer_range = ranges_[axis];
    const std::optional<TileEvaluator> invariants = HoistInvariants(depth);
    const TileEvaluator* outer_invariants =
        invariants ? std::exchange(invariants_, &*invariants) : invariants_;
    copies_ *= Count(segments);
    for (const Segment& segment : segments) {
      std::vector<Index> ends = {segment.end};
      for (const Index& end : span.ends) ends.push_back((end + (size - 1)).Quotient(size));
      Loop(depth, {segment.begin, span.start.Quotient(size)}, std::move(ends), [&](const Index& counter) {
        tile_.sides[axis] = {
            counter * size, segment.count,
            nest_.dot && axis == Count(stage_.axes) - 1 ? nest_.dot->instruction->Group() : 0};
        ranges_[axis] = {segment.begin * size, (segment.end - 1) * size + segment.count - 1};
        body();
      });
    }
    copies_ /= Count(segments);
    ranges_[axis] = outer_range;
    invariants_ = outer_invariants;
    tile_.sides[axis] = {};
  }

  void SpatialLoops(int depth) {
    if (depth < stage_.spatial) return Loops(depth, [&] { SpatialLoops(depth + 1); });
    TileResults results(builder_, nest_, tile_);
    PrefetchOutput();
    if (blocks_) block_totals_.emplace(builder_, stage_, results.accumulators(), blocks_->count);
    if (!stage_.reductions.empty()) ReductionLoops(depth, stage_.SpatialMask(), results);
    if (blocks_) block_totals_->Finish();
    if (stage_.reductions.empty()) Prefetch(stage_.value);
    results.Finish(invariants_);
  }

  // `fixed` has the axes whose loops are open.
  void ReductionLoops(int depth, uint64_t fixed, TileResults& results) {
    std::vector<Index> needed;
    for (const Index& condition : skippable_) {
      if ((condition.VariableMask() & ~fixed) != 0) continue;
      if (std::optional<Index> best = BestCase(condition)) needed.push_back(*best);
    }
    builder_.If(std::move(needed), [&] {
      if (depth == Count(stage_.axes)) return Step(results);
      Loops(depth, [&] { ReductionLoops(depth + 1, fixed | uint64_t{1} << level_.order[depth], results); });
    });
  }

  // The condition at the point of the tile where it comes closest to holding.
  std::optional<Index> BestCase(const Index& condition) const {
    std::vector<Index> point;
    for (int axis = 0; axis < Count(stage_.axes); ++axis) {
      const Tile::Side& side = tile_.sides[axis];
      if (side.count > 1 && condition.UsesInQuotient(axis)) return std::nullopt;
      point.push_back(side.origin + (condition.Coefficient(axis) > 0 ? side.count - 1 : 0));
    }
    return condition.Substitute(point);
  }

  void Prefetch(const Expr& root) {
    if (nest_.schedule->prefetch_distance == 0) return;
    std::vector<const View*> views;
    ForEachNode(root, [&](const Expr& node) {
      if (node->op == Op::kLoad) views.push_back(&nest_.views.at(node.get()));
    });
    EmitPrefetches(builder_, views, tile_, level_.order.back(), nest_.schedule->prefetch_distance);
  }

  // A reduction takes long enough for the lines of its own results to arrive.
  void PrefetchOutput() {
    if (nest_.schedule->prefetch_distance == 0 || !stage_.IsSpatial(tile_.vector_axis)) return;
    if (nest_.host_output && stage_.reductions.empty())
      EmitPrefetches(builder_, {&*nest_.host_output}, tile_, tile_.vector_axis, 0);
    if (nest_.output.streaming) return;
    EmitPrefetches(builder_, {&nest_.output}, tile_, level_.order[stage_.spatial - 1],
                   stage_.reductions.empty() ? nest_.schedule->prefetch_distance : 0);
  }

  void AccumulateDot(TileEvaluator& evaluator, const Position& position, ir::Register total) {
    const DotRoles& dot = *nest_.dot;
    const std::vector<Expr>& factors = stage_.reductions[0].term->operands;
    const ir::Register scalar = builder_.Broadcast(
        evaluator.Group(factors[dot.scalar], position, dot.instruction->Group()), tile_.lanes);
    const ir::Register vector =
        builder_.Broadcast(evaluator.Value(factors[dot.vector], position), tile_.lanes);
    const ir::Register result = builder_.NewRegister(builder_.TypeOf(total));
    builder_.Append({ir::Dot{result, total, dot.vector_first ? vector : scalar,
                             dot.vector_first ? scalar : vector, dot.instruction}});
    builder_.Assign(total, result);
  }

  void Step(TileResults& results) {
    for (const Reduction& reduction : stage_.reductions) Prefetch(reduction.term);
    TileEvaluator evaluator(builder_, nest_.views, tile_);
    if (invariants_ != nullptr) evaluator.Inherit(*invariants_);
    const std::vector<Position> terms = Positions(tile_, std::span(level_.order).subspan(stage_.spatial));
    for (int term = 0; term < Count(terms); ++term) {
      for (int place = 0; place < Count(results.positions()); ++place) {
        Position position = terms[term];
        std::copy_n(results.positions()[place].begin(), stage_.spatial, position.begin());
        for (int i = 0; i < Count(stage_.reductions); ++i) {
          const auto fails = [&](const Index& condition) {
            return evaluator.Decide(condition, position) == false;
          };
          if (std::ranges::any_of(term_conditions_[i], fails)) continue;
          if (nest_.dot) {
            AccumulateDot(evaluator, position, results.Accumulator(i, place, term));
            continue;
          }
          const ir::Register active =
              stage_.IsSpatial(tile_.vector_axis) ? ir::kNone : evaluator.ActiveLanes(position);
          evaluator.Accumulate(stage_.reductions[i], position, results.Accumulator(i, place, term), active);
        }
      }
    }
  }

  ir::Builder& builder_;
  const Nest& nest_;
  const Stage& stage_;
  const TileLevel& level_;
  Tile tile_;
  std::vector<Interval> ranges_;
  const std::optional<Blocks> blocks_;
  std::optional<BlockTotals> block_totals_;  // of the current tile
  std::vector<Index> borders_;
  std::vector<std::vector<Index>> term_conditions_;
  std::vector<Index> skippable_;  // where one fails, no term is needed
  const TileEvaluator* invariants_ = nullptr;
  int64_t copies_ = 1;
  int64_t most_copies_ = 1;
};

}  // namespace

void EmitRegisterLoops(ir::Builder& builder, const Nest& nest) { RegisterLoops(builder, nest).Run(); }

}  // namespace hone
