#include <numeric>

#include "codegen/gpu/block.h"
#include "codegen/loop_ir/shuffles.h"
#include "search_spaces/legality.h"

namespace hone {
namespace {

using ir::Register;

// A step's terms are unrolled up to about this many instructions, and looped beyond.
constexpr int64_t kUnrolledCost = 4096;

// Along each axis, thread t of n takes `run` points from t * run, and again every n * run points:
//
//   | t0 t0 t1 t1 t2 t2 t3 t3 | t0 t0 t1 t1 t2 t2 t3 t3 |    a step of 16, with n = 4 and run = 2
class ThreadTiles {
 public:
  ThreadTiles(const BlockStage& block, const std::vector<Index>& origins)
      : block_(block),
        builder_(block.builder),
        stage_(block.stage),
        schedule_(block.schedule),
        origins_(origins),
        coordinates_(block.WorkerCoordinates(block.thread)),
        axes_(stage_.axes.size()) {
    std::iota(axes_.begin(), axes_.end(), 0);
    results_ = TileAt(origins);
    if (!stage_.IsSpatial(results_.vector_axis)) results_ = {results_.sides, -1, 1, results_.limits};
    positions_ = Positions(results_, std::span(axes_).first(stage_.spatial));
  }

  void Run() {
    for (const Reduction& reduction : stage_.reductions) {
      const Register identity = builder_.Constant({reduction.term->type, schedule_.lanes},
                                                  Identity(reduction.combiner, reduction.term->type));
      for (Register& total : totals_.emplace_back(positions_.size())) total = builder_.Variable(identity);
    }
    std::vector<Index> stores = {Index(CountThreads(schedule_) - 1) - block_.thread};
    if (!stage_.reductions.empty()) {
      const int terms = Count(Positions(TileAt(origins_), std::span(axes_).subspan(stage_.spatial)));
      EmitReductionSteps(
          block_, origins_, totals_, terms,
          [&](const std::vector<Index>& origins, const Views& views) { Step(origins, views); });
      CombineThreads();
      for (const Index& coordinate : std::span(coordinates_).subspan(stage_.spatial))
        stores.push_back(coordinate * -1);
    }
    builder_.If(std::move(stores), [&] {
      EmitEpilogue(builder_, stage_, block_.views, block_.output, results_, positions_, totals_);
    });
  }

 private:
  Tile TileAt(const std::vector<Index>& origins) const {
    Tile tile{.vector_axis = schedule_.vector_axis, .lanes = schedule_.lanes, .limits = stage_.Extents()};
    for (const int axis : axes_) {
      const int64_t run = schedule_.levels[3].sizes[axis];
      const int64_t stride = schedule_.levels[2].sizes[axis];
      const Index origin = origins[axis] + coordinates_[axis] * run;
      tile.sides.push_back(stride == block_.StepSize(axis)
                               ? Tile::Side{origin, run}
                               : Tile::Side{origin, block_.StepSize(axis), stride});
    }
    return tile;
  }

  // Terms past the end of an axis count for nothing. A product of two shared tiles is zero there already.
  uint64_t AxesToMask(const Reduction& reduction, const Views& views) const {
    uint64_t zeroed =
        reduction.combiner == Op::kAdd && reduction.term->op == Op::kMultiply ? ~uint64_t{0} : 0;
    for (const Expr& factor : reduction.term->operands)
      zeroed &= factor->op == Op::kLoad && views.at(factor.get()).padded ? factor->axis_mask : 0;
    return ~stage_.SpatialMask() & ~zeroed;
  }

  void Step(const std::vector<Index>& origins, const Views& views) {
    Tile tile = TileAt(origins);
    Tile::Side& last = tile.sides.back();
    const int64_t repeats = last.step == 0 ? 1 : last.count / last.step;
    const int64_t cost = Count(Positions(tile, axes_)) / repeats * tile.lanes * TermCost(stage_);
    int64_t unrolled = std::clamp<int64_t>(kUnrolledCost / cost, 1, repeats);
    while (repeats % unrolled != 0) --unrolled;
    last.count /= repeats / unrolled;

    builder_.For("chunk", {0}, {repeats / unrolled}, [&](const Index& chunk) {
      last.origin = last.origin + chunk * last.count;
      TileEvaluator evaluator(builder_, views, tile);
      for (Position position : Positions(tile, std::span(axes_).subspan(stage_.spatial))) {
        for (int i = 0; i < Count(totals_); ++i) {
          const Register mask = evaluator.WithinLimits(AxesToMask(stage_.reductions[i], views), position);
          for (int place = 0; place < Count(positions_); ++place) {
            std::copy_n(positions_[place].begin(), stage_.spatial, position.begin());
            evaluator.Accumulate(stage_.reductions[i], position, totals_[i][place], mask);
          }
        }
      }
    });
  }

  // The bits of a thread's number that say which part of the reduction it has.
  int64_t SharingBits() const {
    int64_t bits = 0;
    int64_t weight = 1;
    const std::vector<int>& order = schedule_.levels[3].order;
    for (auto axis = order.rbegin(); axis != order.rend(); weight *= WorkersAlong(schedule_, *axis++)) {
      if (!stage_.IsSpatial(*axis)) bits |= weight * (WorkersAlong(schedule_, *axis) - 1);
    }
    return bits;
  }

  // First lanes, then threads of a warp by shuffles, then warps through shared memory: always in the
  // same order. Only the first thread of those that share a result ends with all of it.
  void CombineThreads() {
    const int64_t bits = SharingBits();
    for (int i = 0; i < Count(totals_); ++i) {
      const Op combiner = stage_.reductions[i].combiner;
      for (Register& total : totals_[i]) {
        if (results_.lanes == 1) total = ir::ReduceLanes(builder_, combiner, total);
        for (int distance = 1; distance < kWarpSize; distance *= 2) {
          if ((bits & distance) != 0) total = ir::CombineWithThread(builder_, combiner, total, distance);
        }
      }
      if (bits >= kWarpSize) CombineWarps(combiner, bits & -int64_t{kWarpSize}, totals_[i]);
    }
  }

  void CombineWarps(Op combiner, int64_t bits, std::vector<Register>& totals) {
    const int64_t threads = CountThreads(schedule_);
    const int lanes = results_.lanes;
    const int buffer = block_.shared.Allocate("partials", builder_.TypeOf(totals[0]).scalar,
                                              threads * Count(totals) * lanes);
    const auto at = [&](int place, int64_t other) {
      return ir::Address{buffer, (block_.thread + (other + place * threads)) * lanes +
                                     (lanes > 1 ? Index::Variable(ir::kLane) : 0)};
    };
    const Index takes_part = Index(threads - 1) - block_.thread;
    builder_.If({takes_part}, [&] {
      for (int place = 0; place < Count(totals); ++place) builder_.Store(at(place, 0), totals[place]);
    });
    builder_.Append({ir::Barrier{}});

    std::vector<Index> first = {takes_part};
    for (const Index& coordinate : std::span(coordinates_).subspan(stage_.spatial))
      first.push_back(coordinate * -1);
    for (Register& total : totals) total = builder_.Variable(total);
    builder_.If(std::move(first), [&] {
      for (int64_t other = kWarpSize; other <= bits; other += kWarpSize) {
        for (int place = 0; (other & ~bits) == 0 && place < Count(totals); ++place) {
          builder_.Assign(totals[place],
                          builder_.Apply(combiner, {totals[place], builder_.Load(at(place, other), lanes)}));
        }
      }
    });
  }

  const BlockStage& block_;
  ir::Builder& builder_;
  const Stage& stage_;
  const StageSchedule& schedule_;
  const std::vector<Index>& origins_;
  std::vector<Index> coordinates_;
  std::vector<int> axes_;
  Tile results_;  // scalar if vectors run along a reduction
  std::vector<Position> positions_;
  Totals totals_;
};

}  // namespace

void EmitThreadTiles(const BlockStage& block, const std::vector<Index>& origins) {
  ThreadTiles(block, origins).Run();
}

}  // namespace hone
