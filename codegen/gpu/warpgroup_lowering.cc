#include "codegen/conditions.h"
#include "codegen/gpu/fragments.h"
#include "codegen/gpu/tile_order.h"
#include "codegen/gpu/tile_ring.h"

namespace hone {
namespace {

using ir::Control;
using ir::Register;

// Products run while the warps go on, so a step's slot is released in the step after:
//
//   for each tile:  for each step:  await its slot; start its products; await the last step's; release that
//   slot
//                   await the products; release; store
//
// In an online reduction a step's first product is awaited, the other stages run on its results, and the
// last product is left running.
class WarpgroupLowering {
 public:
  explicit WarpgroupLowering(const GroupContext& context)
      : context_(context),
        graph_(context.scheduled.graph),
        builder_(context.entry),
        host_(graph_.stages[context.group.host]),
        schedule_(context.scheduled.stages[context.group.host]),
        plan_(PlanWarpgroups(graph_, context.group, schedule_, context.target.hardware.gpu).value()),
        shared_(builder_) {
    for (const int64_t size : schedule_.launch.cluster) cluster_blocks_ *= size;
    const int64_t resident =
        int64_t{context.target.hardware.gpu.multiprocessors} * schedule_.launch.resident_blocks;
    if (schedule_.launch.persistent)
      blocks_ = std::min(tiles_, std::max<int64_t>(resident / cluster_blocks_, 1) * cluster_blocks_);
    for (int axis = host_.spatial; axis < Count(host_.axes); ++axis)
      steps_ *= step_counts_.emplace_back(CeilDiv(host_.axes[axis].extent, plan_.stages[0].sizes[axis]));
    if (schedule_.online_step > 0)
      steps_ = CeilDiv(graph_.SteppedExtent(context.group.host), schedule_.online_step);
  }

  void Run() {
    const ir::LaunchShape shape{blocks_, plan_.threads, schedule_.launch.resident_blocks, cluster_blocks_,
                                schedule_.launch.early};
    builder_.Launch(shape, [&](const Index& block, const Index& thread) {
      block_ = block;
      Prepare(thread);
      builder_.If({Index(plan_.consumers - 1) - thread}, [&] { Multiply(thread); }, [&] { Copy(thread); });
      // No block may end while another can still reach its shared memory.
      if (cluster_blocks_ > 1) builder_.Append({Control{Control::kClusterBarrier, 1}});
      HONE_CHECK(shared_.most_bytes() <= plan_.shared_bytes);
      return shared_.most_bytes();
    });
  }

 private:
  void Prepare(const Index& thread) {
    const int64_t readers = schedule_.roles.warpgroups * kWarpgroupSize / kWarpSize;
    each_step_.emplace(context_, shared_, plan_.each_step, readers, block_);
    each_tile_.emplace(context_, shared_, plan_.each_tile, readers, block_);
    if (const std::optional<BulkTile>& tile = plan_.output) {
      const Tensor& tensor = graph_.tensors[host_.tensor];
      panels_ = shared_.Allocate(
          tensor.name + ".shared", tensor.type,
          plan_.consumers / kWarpSize * schedule_.roles.store_panels * kWarpRows * tile->width,
          tile->RowBytes());
      output_map_ = AddTensorMap(builder_, context_.memory.Whole(host_.tensor), *tile, tile->OuterSize());
    }
    const int64_t teams = schedule_.roles.teams > 1 ? schedule_.roles.teams : 0;
    const int64_t rings = 2 * (plan_.each_step.slots + plan_.each_tile.slots);
    const int signals = shared_.Allocate("signals", ScalarType::kF64, rings + teams);
    team_signals_ = {signals, rings};
    builder_.If({thread * -1}, [&] {
      each_step_->Initialize({signals, 0});
      each_tile_->Initialize({signals, 2 * plan_.each_step.slots});
      for (int64_t team = 0; team < teams; ++team)
        builder_.Append({ir::InitializeSignal{TeamSignal(team), readers}});
      builder_.Append({Control{Control::kPublishSignals}});
    });
    builder_.Append(cluster_blocks_ > 1 ? ir::Statement{Control{Control::kClusterBarrier}}
                                        : ir::Statement{ir::Barrier{}});
    AwaitEarlierLaunch(builder_, schedule_.launch);
  }

  ir::Address TeamSignal(const Index& team) const {
    return {team_signals_.buffer, team_signals_.offset + team};
  }

  // Calls `body` with the numbers first, first + every, ... among the block's own tiles, and their starts.
  void ForEachTile(const Index& first, int64_t every, const std::function<void(const Index&)>& body) {
    const Index count =
        (Index(tiles_ + every * blocks_ - 1) - block_ - first * blocks_).Quotient(every * blocks_);
    builder_.For("tile", {0}, {count}, [&](const Index& counter) {
      const Index number = first + counter * every;
      starts_ = TileStarts(builder_, host_, schedule_,
                           builder_.Let("number", block_ + number * blocks_, {0, tiles_ - 1}));
      body(number);
    });
  }

  // Where a stage's tile starts, in the current tile of the host, at a step.
  std::vector<Index> Origins(int position, const Index& step) {
    const Stage& stage = graph_.stages[position];
    std::vector<Index> origins = context_.StartsOf(position, starts_);
    if (stage.SteppedAxis() >= 0) origins[stage.SteppedAxis()] = step * schedule_.online_step;
    const std::vector<Index> numbers =
        builder_.Digits(step, step_counts_, [&](int i) { return host_.axes[host_.spatial + i].name; });
    for (int i = 0; i < Count(numbers); ++i)
      origins[host_.spatial + i] = numbers[i] * plan_.stages[0].sizes[host_.spatial + i];
    return origins;
  }

  // The tile's steps end at the least of these. A ring's turns count on from tile to tile, and a cluster's
  // blocks keep in step, so only a lone block with one tile can leave steps out.
  std::vector<Index> StepEnds() const {
    std::vector<Index> ends;
    if (schedule_.online_step > 0 && blocks_ == tiles_ && cluster_blocks_ == 1) {
      ends = UnmaskedSteps(graph_, context_.group, starts_, schedule_.levels[kBlockLevel].sizes,
                           schedule_.online_step);
    }
    ends.emplace_back(steps_);
    return ends;
  }

  void Copy(const Index& thread) {
    if (plan_.trades_registers) builder_.Append({Control{Control::kGiveUpRegisters, plan_.spared_registers}});
    builder_.If({Index(plan_.consumers) - thread}, [&] {
      ForEachTile(0, 1, [&](const Index& tile) {
        if (plan_.each_tile.slots > 0) each_tile_->Fill(tile, [&](int stage) { return Origins(stage, 0); });
        builder_.For("step", {0}, StepEnds(), [&](const Index& step) {
          each_step_->Fill(tile * steps_ + step, [&](int stage) { return Origins(stage, step); });
        });
      });
    });
  }

  void Multiply(const Index& thread) {
    if (plan_.trades_registers) builder_.Append({Control{Control::kTakeRegisters, plan_.registers}});
    const int64_t teams = schedule_.roles.teams;
    const int64_t warps = plan_.consumers / kWarpSize;
    const Index warp = builder_.Uniformly("warp", thread.Quotient(kWarpSize), {0, warps - 1});
    const std::vector<Index> above =
        builder_.Digits(warp, std::array<int64_t, 3>{teams, schedule_.roles.warpgroups, 4},
                        [](int /*digit*/) { return "place"; });
    const std::vector<Index> within = builder_.Digits(thread, std::array<int64_t, 2>{kWarpSize / 4, 4},
                                                      [](int /*digit*/) { return "place"; });
    thread_ = {warp,
               above[1] * plan_.rows,
               above[1] * plan_.rows + above[2] * kWarpRows,
               within[0] * 4 + within[1],
               within[0],
               within[1],
               2 * plan_.rows / kWarpgroupRows};
    ForEachTile(above[0], teams, [&](const Index& tile) {
      // A signal tells only odd phases from even, so a team must not look at the ring before its turn.
      if (teams > 1) {
        builder_.If({tile - 1}, [&] {
          builder_.Append({ir::AwaitSignal{TeamSignal(above[0]), (tile - 1).Quotient(teams)}});
        });
      }
      RunTile(tile, [&] {
        if (teams > 1)
          builder_.If({thread_.lane * -1},
                      [&] { builder_.Append({ir::Arrive{TeamSignal((tile + 1).Remainder(teams))}}); });
      });
    });
    if (plan_.output)
      builder_.If({thread_.lane * -1}, [&] { builder_.Append({Control{Control::kAwaitStores, 0}}); });
  }

  Fragment NewFragment(const FragmentStage& stage, double value) {
    const Stage& own = graph_.stages[stage.position];
    const Register initial = builder_.Constant({stage.a ? ScalarType::kF32 : own.value->type, 1}, value);
    const bool by_column = stage.column >= 0 && own.IsSpatial(stage.column);
    Fragment fragment(thread_.rows, std::vector<Register>(by_column ? stage.sizes[stage.column] / 4 : 1));
    for (std::vector<Register>& row : fragment)
      std::ranges::generate(row, [&] { return builder_.Variable(initial); });
    return fragment;
  }

  void Assign(const Fragment& variables, const Fragment& values) {
    for (size_t row = 0; row < variables.size(); ++row) {
      for (size_t i = 0; i < variables[row].size(); ++i) builder_.Assign(variables[row][i], values[row][i]);
    }
  }

  static void AppendAll(const Fragment& fragment, std::vector<Register>& all) {
    for (const std::vector<Register>& row : fragment) all.insert(all.end(), row.begin(), row.end());
  }

  void RunTile(const Index& tile, const ir::Builder::Body& after_steps) {
    const FragmentStage& host = plan_.stages.back();
    held_.clear();
    running_.clear();
    for (const FragmentStage& stage : plan_.stages) {
      const Stage& own = graph_.stages[stage.position];
      if (own.stepping ? !own.Initial() : !stage.a) continue;
      held_[own.tensor] = NewFragment(stage, own.Initial().value_or(0));
      if (stage.a) AppendAll(held_[own.tensor], running_);
    }
    if (plan_.each_tile.slots > 0) tile_slot_ = each_tile_->Await(tile);
    const std::vector<Index> ends = StepEnds();
    builder_.For("step", {0}, ends, [&](const Index& step) { RunStep(step, tile * steps_ + step); });
    after_steps();
    builder_.Append({Control{Control::kAwaitProducts, 0, running_}});
    // A block with one tile never needs its slots again.
    if (blocks_ < tiles_) each_step_->Release(tile * steps_ + steps_ - 1, thread_.lane);
    if (blocks_ < tiles_ && plan_.each_tile.slots > 0) each_tile_->Release(tile, thread_.lane);
    FragmentEvaluator results(context_, host, thread_, Origins(host.position, 0), held_,
                              host.a ? &held_.at(host_.tensor) : nullptr);
    plan_.output ? results.StoreInBulk(*plan_.output, panels_, output_map_, schedule_.roles.store_panels)
                 : results.Store();
  }

  void RunStep(const Index& step, const Index& turn) {
    const Index slot = each_step_->Await(turn);
    bool released = false;
    const auto release = [&] {
      if (!std::exchange(released, true))
        builder_.If({step - 1}, [&] { each_step_->Release(turn - 1, thread_.lane); });
    };
    if (schedule_.online_step == 0) {
      StartProduct(plan_.stages[0], held_.at(host_.tensor), slot, nullptr);
      builder_.Append({Control{Control::kAwaitProducts, 1}});
      return release();
    }
    for (const FragmentStage& stage : std::span(plan_.stages).first(plan_.stages.size() - 1)) {
      const Stage& own = graph_.stages[stage.position];
      const bool carried = own.Initial().has_value();
      Fragment sums;
      if (stage.a && !carried) {
        StartProduct(stage, sums = NewFragment(stage, 0), slot, nullptr);
        std::vector<Register> awaited = running_;
        AppendAll(sums, awaited);
        builder_.Append({Control{Control::kAwaitProducts, 0, std::move(awaited)}});
        release();
      }
      FragmentEvaluator evaluator(context_, stage, thread_, Origins(stage.position, step), held_,
                                  sums.empty() ? nullptr : &sums);
      if (stage.a && carried) {
        // Its value is the rescaled total plus the step's sum.
        Assign(held_.at(own.tensor), evaluator.Evaluate(own.value->operands[0], /*by_column=*/true));
        StartProduct(stage, held_.at(own.tensor), slot, &evaluator);
      } else if (carried) {
        Assign(held_.at(own.tensor), evaluator.Results());
      } else {
        held_[own.tensor] = evaluator.Results();
      }
    }
  }

  // The first operand is `holder`'s, if there is one. A stage that is not carried starts its sums anew.
  void StartProduct(const FragmentStage& product, const Fragment& sums, const Index& slot,
                    FragmentEvaluator* holder) {
    const bool anew = schedule_.online_step > 0 && holder == nullptr;
    std::vector<ir::MultiplyTiles> products;
    std::vector<Register> touched;
    if (!anew) AppendAll(sums, touched);
    for (int64_t depth = 0; depth < product.sizes[product.depth]; depth += kWarpgroupDepth) {
      for (int64_t row = 0; row < thread_.rows; row += 2) {
        ir::MultiplyTiles& one = products.emplace_back(ir::MultiplyTiles{
            .b = each_step_->Matrix(*product.b, slot, product.depth, depth, 0), .adds = !anew || depth > 0});
        for (size_t i = 0; i < sums[row].size(); i += 2)
          one.sums.insert(one.sums.end(),
                          {sums[row][i], sums[row][i + 1], sums[row + 1][i], sums[row + 1][i + 1]});
        if (holder != nullptr) {
          one.held_a = holder->FirstOperand(row, depth);
          touched.insert(touched.end(), one.held_a.begin(), one.held_a.end());
        } else {
          one.a = (anew ? each_tile_ : each_step_)
                      ->Matrix(*product.a, anew ? tile_slot_ : slot, product.depth, depth,
                               thread_.first_row + row / 2 * kWarpgroupRows);
        }
      }
    }
    builder_.Append({Control{Control::kBeginProducts, 0, std::move(touched)}});
    for (ir::MultiplyTiles& one : products) builder_.Append({std::move(one)});
    builder_.Append({Control{Control::kCommitProducts}});
  }

  const GroupContext& context_;
  const StageGraph& graph_;
  ir::Builder& builder_;
  const Stage& host_;
  const StageSchedule& schedule_;
  const WarpgroupPlan plan_;
  SharedMemory shared_;
  const int64_t tiles_ = CountTiles(host_, schedule_);
  int64_t blocks_ = tiles_;
  int64_t cluster_blocks_ = 1;
  int64_t steps_ = 1;
  std::vector<int64_t> step_counts_;  // along each axis that the host reduces

  Index block_;
  std::optional<TileRing> each_step_;
  std::optional<TileRing> each_tile_;
  ir::Address team_signals_;
  int panels_ = 0;
  int output_map_ = 0;
  FragmentThread thread_;

  // Of the current tile.
  std::vector<Index> starts_;
  Index tile_slot_;
  std::map<int, Fragment> held_;   // by tensor
  std::vector<Register> running_;  // the sums that products add to from step to step
};

}  // namespace

void LowerGroupForWarpgroups(const GroupContext& context) { WarpgroupLowering(context).Run(); }

}  // namespace hone
