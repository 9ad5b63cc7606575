#include "search_spaces/gpu/warpgroup_rules.h"

#include <algorithm>

#include "search_spaces/arithmetic.h"
#include "search_spaces/gpu/stage_rules.h"

namespace hone {
namespace {

// What a multiprocessor does in a cycle, roughly.
constexpr double kProductsPerCycle = 2048;
constexpr double kSharedBytesPerCycle = 128;
constexpr double kCopiedBytesPerCycle = 48;
constexpr double kTileCycles = 600;

// The knobs are set one after another, each from the values that fit while the later ones are at their least.
class WarpgroupRules {
 public:
  WarpgroupRules(const StageGraph& graph, const Group& group, const GpuHardware& gpu)
      : graph_(graph),
        group_(group),
        gpu_(gpu),
        host_(graph.stages[group.host]),
        online_(graph.HostsSteps(group.host)),
        rows_(online_ ? std::vector{group.LastTied()} : ProductRows(graph, host_)),
        column_(host_.spatial - 1) {
    if (rows_.empty()) return;
    for (int axis = 0; online_ && axis < host_.spatial; ++axis) {
      if ((group.tied >> axis & 1) == 0) column_ = axis;
    }
    schedule_ = {.instruction = Instruction::kWarpgroup, .pipeline_depth = 2, .roles = {.warpgroups = 1}};
    schedule_.levels = {MakeLevel(Binding::kGpuBlock, host_.Extents()),
                        MakeLevel(Binding::kSerial, std::vector<int64_t>(host_.axes.size(), 1))};
    for (int axis = 0; axis < host_.spatial; ++axis) SetSize(axis, 1);
    SetSize(column_, online_ ? CoveringSize(Extent(column_)) : kWarpgroupDepth);
    SetStep(kWarpgroupDepth);
    SetRows(kWarpgroupRows);
  }

  std::optional<WarpgroupPlan> Plan() const {
    return rows_.empty() ? std::nullopt : PlanWarpgroups(graph_, group_, schedule_, gpu_);
  }

  const StageSchedule& Run(const Asker& ask, WarpgroupOffers& offers) {
    offers_ = &offers;
    if (offers.tiles.empty()) ListTiles();
    ChooseTile(ask);
    const int64_t steps_extent = online_ ? graph_.SteppedExtent(group_.host) : host_.axes.back().extent;
    std::vector<int64_t> steps =
        PowersOfTwo(kWarpgroupDepth, std::min<int64_t>(CeilPower(steps_extent), 256));
    if (steps.size() > 3) steps.erase(steps.begin(), steps.end() - 3);
    // A step of thin tiles must still be worth its signals.
    const bool thin = std::min(RowCount(), Extent(rows_.back())) + Size(column_) <= 128;
    Choose(ask, "step", steps, online_ || thin ? 128 : 64, "depth of a shared tile",
           [&](int64_t size) { SetStep(size); });

    LaunchSchedule& launch = schedule_.launch;
    const bool lone = schedule_.roles.warpgroups == 1;
    Choose(ask, "resident_blocks", PowersOfTwo(1, Tiles() > gpu_.multiprocessors ? 2 : 1), lone ? 2 : 1,
           "blocks that share a multiprocessor",
           [&](int64_t count) { launch.resident_blocks = static_cast<int>(count); });
    if (Tiles() > int64_t{gpu_.multiprocessors} * launch.resident_blocks) {
      Choose(ask, "persistent", {0, 1}, online_ ? 0 : 1, "a block takes one tile after another",
             [&](int64_t yes) { launch.persistent = yes != 0; });
      Choose(ask, "teams", {1, 2}, 1, "teams of warpgroups that take tiles in turn",
             [&](int64_t count) { schedule_.roles.teams = static_cast<int>(count); });
    }
    Choose(ask, "store_panels", {0, 1, 2, 4}, 2, "shared panels that each warp stores through",
           [&](int64_t count) { schedule_.roles.store_panels = static_cast<int>(count); });
    const int64_t turns =
        CeilDiv(steps_extent, online_ ? schedule_.online_step : Size(Count(host_.axes) - 1)) *
        (online_ ? 1 : static_cast<int64_t>(host_.Points(~host_.SpatialMask())) / steps_extent) *
        (launch.persistent ? 2 : 1);
    std::vector<int64_t> depths = {2, 3, 4, 5, 6, 8};
    std::erase_if(depths, [&](int64_t depth) { return depth > std::max<int64_t>(turns, 2); });
    Choose(ask, "pipeline_depth", depths, online_ ? 3 : 6, "shared tiles in flight",
           [&](int64_t depth) { schedule_.pipeline_depth = static_cast<int>(depth); });

    const int row =
        *std::ranges::max_element(rows_, {}, [&](int axis) { return Tiles(axis) % 2 == 0 ? axis + 1 : 0; });
    const bool long_steps = turns >= 32 && !online_;
    ChooseCluster(ask, "cluster_rows", row, long_steps && Size(column_) >= RowCount() ? 2 : 1);
    if (!online_)
      ChooseCluster(ask, "cluster_columns", column_, long_steps && Size(column_) < RowCount() ? 2 : 1);
    if (!online_ && Tiles() > gpu_.multiprocessors) ChooseBand(host_, ask, schedule_);
    return schedule_;
  }

 private:
  int64_t Extent(int axis) const { return host_.axes[axis].extent; }
  int64_t Size(int axis) const { return schedule_.levels[kStepLevel].sizes[axis]; }
  int64_t Tiles(int axis) const { return CeilDiv(Extent(axis), Size(axis)); }
  int64_t Tiles() const {
    int64_t tiles = 1;
    for (int axis = 0; axis < host_.spatial; ++axis) tiles *= Tiles(axis);
    return tiles;
  }
  int64_t RowCount() const {
    int64_t count = 1;
    for (const int axis : rows_) count *= Size(axis);
    return count;
  }

  void SetSize(int axis, int64_t size) {
    schedule_.levels[kStepLevel].sizes[axis] = size;
    if (host_.IsSpatial(axis)) schedule_.levels[kBlockLevel].sizes[axis] = size;
  }

  void SetStep(int64_t size) {
    online_ ? void(schedule_.online_step = size) : SetSize(Count(host_.axes) - 1, size);
  }

  // Several axes make up the rows by doubling whichever then overhangs least.
  void SetRows(int64_t count) {
    for (const int axis : rows_) SetSize(axis, rows_.size() == 1 ? count : 1);
    while (RowCount() < count) {
      const int axis = *std::ranges::min_element(rows_.rbegin(), rows_.rend(), {}, [&](int own) {
        return 2.0 * static_cast<double>(CeilDiv(Extent(own), 2 * Size(own))) /
               static_cast<double>(Tiles(own));
      });
      SetSize(axis, 2 * Size(axis));
    }
  }

  // Sets the tile, and the fewest warpgroups that hold it.
  bool SetTile(int64_t rows, int64_t columns) {
    SetRows(rows);
    SetSize(column_, columns);
    for (schedule_.roles.warpgroups = 1; schedule_.roles.warpgroups <= 4; ++schedule_.roles.warpgroups) {
      if (RowCount() == rows && Plan()) return true;
    }
    return false;
  }

  double ModelledCycles() const {
    const auto rows = static_cast<double>(RowCount());
    const auto columns = static_cast<double>(Size(column_));
    const double present = rows_.size() == 1 ? std::min(rows, static_cast<double>(Extent(rows_[0]))) : rows;
    const double term =
        std::max({rows * columns / kProductsPerCycle, 2 * (present + columns) / kCopiedBytesPerCycle,
                  2 * (rows + rows / kWarpgroupRows * columns) / kSharedBytesPerCycle});
    return static_cast<double>(CeilDiv(Tiles(), gpu_.multiprocessors)) *
           (term * host_.Points(~host_.SpatialMask()) + kTileCycles +
            rows * columns * static_cast<double>(4 + Cost(host_.value)) / 256);
  }

  void ListTiles() {
    double row_points = 1;
    for (const int axis : rows_) row_points *= static_cast<double>(Extent(axis));
    const int64_t widest = CoveringSize(Extent(column_));
    for (const int64_t rows : {64, 128, 192, 256, 512}) {
      for (const int64_t columns : {16, 32, 64, 128, 192, 256}) {
        const bool useful =
            (rows == kWarpgroupRows || static_cast<double>(rows - kWarpgroupRows) < row_points) &&
            (online_ ? columns == widest : columns <= widest);
        if (useful && SetTile(rows, columns))
          offers_->tiles[rows][columns] =
              online_ ? std::abs(static_cast<double>(rows) - 192) / 192 + 1 : ModelledCycles();
      }
    }
  }

  // Tiles that the model puts far behind are not offered.
  void ChooseTile(const Asker& ask) {
    const auto cheapest = [](const std::map<int64_t, double>& costs) {
      return *std::ranges::min_element(costs, {}, [](const auto& entry) { return entry.second; });
    };
    const auto pick = [&](const char* name, const std::map<int64_t, double>& costs, const char* about) {
      std::vector<int64_t> values;
      for (const auto& [value, cost] : costs) {
        if (cost <= 2 * cheapest(costs).second) values.push_back(value);
      }
      return ask.Size(name, values, cheapest(costs).first, about);
    };
    std::map<int64_t, double> by_rows;
    for (const auto& [rows, costs] : offers_->tiles) by_rows[rows] = cheapest(costs).second;
    const int64_t rows = pick("tile_rows", by_rows, "rows of a block's tile");
    answers_ = {rows, pick("tile_columns", offers_->tiles[rows], "columns of a block's tile")};
    SetRows(rows);
    SetSize(column_, answers_[1]);
    Choose(ask, "warpgroups", {1, 2, 3, 4}, online_ ? 4 : 2, "warpgroups that share a tile",
           [&](int64_t count) { schedule_.roles.warpgroups = static_cast<int>(count); });
  }

  void ChooseCluster(const Asker& ask, std::string_view name, int axis, int64_t preferred) {
    Choose(ask, name, {1, 2, 4}, preferred, "blocks along this side that share their copies",
           [&](int64_t count) {
             std::vector<int64_t>& cluster = schedule_.launch.cluster;
             cluster.resize(host_.spatial, 1);
             cluster[axis] = count;
             if (std::ranges::count(cluster, 1) == host_.spatial) cluster.clear();
           });
  }

  // Offers those of the ascending `values` that fit, and prefers the greatest up to `wanted`. If none fits,
  // the schedule stays as it is.
  template <typename Set>
  void Choose(const Asker& ask, std::string_view name, std::vector<int64_t> values, int64_t wanted,
              std::string_view about, const Set& set) {
    const auto [offer, added] = offers_->values.try_emplace(answers_, std::move(values));
    std::vector<int64_t>& fitting = offer->second;
    if (added) {
      const StageSchedule before = schedule_;
      std::erase_if(fitting, [&](int64_t value) {
        set(value);
        return !Plan();
      });
      schedule_ = before;
    }
    const auto above = std::ranges::upper_bound(fitting, wanted);
    answers_.push_back(
        fitting.empty() ? 0 : ask.Size(name, fitting, above == fitting.begin() ? *above : above[-1], about));
    if (!fitting.empty()) set(answers_.back());
  }

  const StageGraph& graph_;
  const Group& group_;
  const GpuHardware& gpu_;
  const Stage& host_;
  bool online_;
  std::vector<int> rows_;
  int column_;
  StageSchedule schedule_;
  WarpgroupOffers* offers_ = nullptr;
  std::vector<int64_t> answers_;
};

}  // namespace

bool SuitsWarpgroups(const StageGraph& graph, const Group& group, const GpuHardware& gpu) {
  return WarpgroupRules(graph, group, gpu).Plan().has_value();
}

void ChooseWarpgroups(const StageGraph& graph, const Group& group, const GpuHardware& gpu, const Asker& ask,
                      WarpgroupOffers& offers, Schedule& schedule) {
  WarpgroupRules rules(graph, group, gpu);
  schedule.stages[group.host] = rules.Run(ask, offers);
  if (group.axes.size() == 1) return;
  const WarpgroupPlan plan = rules.Plan().value();
  for (const FragmentStage& stage : plan.stages) {
    if (stage.position != group.host) schedule.stages[stage.position] = MemberSchedule(stage, group.host);
  }
}

}  // namespace hone
