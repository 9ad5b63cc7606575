#include "search_spaces/cpu/cache_tiles.h"

#include <algorithm>
#include <numeric>

#include "search_spaces/arithmetic.h"
#include "search_spaces/graph/rewrites.h"

namespace hone {
namespace {

// The parts that axes play in a contraction c[row, column] += a[row, depth] * b[depth, column].
enum Part : uint8_t { kBatch, kColumn, kDepth, kRow };

enum StagingChoice : uint8_t { kInPlace, kPerTile, kPerGroupTile, kPerRun, kAhead };

constexpr double kBusyStage = 12;

// Orders of the cache tiles' loops, outermost first.
constexpr std::array<std::array<Part, 3>, 6> kOrders = {{{kColumn, kDepth, kRow},
                                                         {kDepth, kColumn, kRow},
                                                         {kRow, kDepth, kColumn},
                                                         {kDepth, kRow, kColumn},
                                                         {kColumn, kRow, kDepth},
                                                         {kRow, kColumn, kDepth}}};

class CacheRules {
 public:
  CacheRules(const Stage& stage, const AccessPattern& pattern, const RegisterTile& tile,
             const Hardware& hardware, const Enclosure& enclosure, const Asker& ask, StageSchedule& schedule)
      : stage_(stage),
        pattern_(pattern),
        hardware_(hardware),
        enclosure_(enclosure),
        ask_(ask),
        schedule_(schedule),
        registers_(schedule.levels.back().sizes),
        sizes_(enclosure.sizes),
        vector_axis_(tile.vector_axis),
        dot_operand_(tile.dot_operand),
        column_(stage.IsSpatial(tile.vector_axis) ? tile.vector_axis : tile.row_axes[1]),
        row_(tile.row_axes[0]),
        depth_(LongestReductionAxis(stage)) {
    for (const Access& access : pattern.accesses) {
      if (access.operand < 0 || !access.Uses(column_)) continue;
      if (panel_ == nullptr || Reuse(access) > Reuse(*panel_)) panel_ = &access;
    }
  }

  void Run() {
    const auto scattered = [&](const Access& access) { return access.Scattered(vector_axis_); };
    const auto shared = [&](const Access& access) {
      return access.operand >= 0 && Reuse(access) > 1 && access.axes != 0;
    };
    const bool contracts =
        column_ >= 0 && panel_ != nullptr && std::ranges::any_of(pattern_.accesses, shared);
    const bool transposes = column_ >= 0 && row_ >= 0 && std::ranges::any_of(pattern_.accesses, scattered);
    const bool sums_columns = panel_ != nullptr && panel_->Uses(depth_);
    TileLevel level{Binding::kSerial, {}, schedule_.levels.back().order};
    if (contracts || sums_columns) {
      ChooseContractionTile();
    } else if (transposes) {
      ChooseTransposingTile();
    }
    if (contracts || sums_columns || transposes) {
      ChooseOrder(level.order);
      ChooseRegisterOrder();
    }
    level.sizes = sizes_;
    ChooseStagings(level);
    ChooseMemoryHints();
    const auto per_tile = [&](const Staging& staging) {
      return staging.memory == Memory::kThread && staging.level == enclosure_.levels;
    };
    if (sizes_ != enclosure_.sizes || std::ranges::any_of(schedule_.stagings, per_tile)) {
      schedule_.levels.insert(schedule_.levels.begin(), std::move(level));
    }
  }

 private:
  // How many register tiles inside the enclosing tile read the same elements.
  double Reuse(const Access& access) const {
    double tiles = 1;
    for (int axis = 0; axis < stage_.spatial; ++axis) {
      if (!access.Uses(axis)) tiles *= static_cast<double>(CeilDiv(enclosure_.sizes[axis], registers_[axis]));
    }
    return tiles;
  }

  double FootprintBytes(const Access& access, const std::vector<int64_t>& sizes) const {
    double bytes = access.element_bytes;
    for (int axis = 0; axis < Count(sizes); ++axis)
      bytes *= access.Uses(axis) ? static_cast<double>(sizes[axis]) : 1;
    return bytes;
  }

  Part PartOf(int axis) const {
    if (!stage_.IsSpatial(axis)) return kDepth;
    if (axis == column_) return kColumn;
    return axis != row_ && panel_ != nullptr && panel_->Uses(axis) ? kBatch : kRow;
  }

  // A large panel that is read once is read fastest a few whole lines at a time.
  bool Streams() const {
    return panel_ != nullptr && Reuse(*panel_) < 3 && !(panel_->constant && panel_->stageable) &&
           !panel_->Scattered(vector_axis_) &&
           FootprintBytes(*panel_, enclosure_.sizes) > static_cast<double>(hardware_.l2_bytes) / 2;
  }

  int64_t ChooseTile(std::string_view name, std::string_view about, int axis, int64_t grain, double wanted,
                     int64_t least) {
    if (axis < 0) return 1;
    const int64_t extent = enclosure_.sizes[axis];
    if (axis == stage_.SteppedAxis() && !stage_.IsSpatial(axis)) return extent;
    const auto rounded = static_cast<int64_t>(std::min(wanted, static_cast<double>(extent)));
    return sizes_[axis] = ChooseEvenTile(ask_, name, about, extent, grain, rounded, least);
  }

  // The block of the panel operand stays in L2 while rows stream past it.
  void ChooseContractionTile() {
    for (int axis = 0; axis < stage_.spatial; ++axis) {
      if (PartOf(axis) == kBatch) sizes_[axis] = registers_[axis];
    }
    const auto l2 = static_cast<double>(hardware_.l2_bytes);
    std::vector<int64_t> line = sizes_;
    line[column_] = line[depth_] = 1;
    const double element_bytes = FootprintBytes(*panel_, line);
    const double deepest = l2 / 4 / (element_bytes * static_cast<double>(registers_[column_]));
    const int64_t grain = std::lcm(registers_[depth_], int64_t{schedule_.lanes} / 2);
    const bool partial_is_free = stage_.reductions.size() == 1;
    const int64_t depth =
        ChooseTile("depth_tile", "cache tile of the longest reduction axis", depth_, grain,
                   Streams() ? 16 : deepest * (partial_is_free ? 1 : 4), Reuse(*panel_) < 3 ? 8 : 32);
    ChooseTile("column_tile", "cache tile of the vector axis", column_, registers_[column_],
               Streams() ? 1e18 : l2 / 4 / (element_bytes * static_cast<double>(depth)), 1);
    if (row_ >= 0)
      ChooseTile("row_tile", "cache tile of the row axis", row_, registers_[row_], 1e18,
                 4 * registers_[row_]);
  }

  void ChooseTransposingTile() {
    ChooseTile("column_tile", "cache tile of the vector axis", column_, registers_[column_], 256, 1);
    ChooseTile("row_tile", "cache tile of the row axis", row_, registers_[row_], 64, 1);
    for (int axis = 0; axis < stage_.spatial; ++axis) {
      if (axis != column_ && axis != row_) sizes_[axis] = registers_[axis];
    }
  }

  bool Cut(int axis) const { return sizes_[axis] < enclosure_.sizes[axis]; }

  // Loops of one turn are listed last, so that equal nests have equal schedules.
  void ChooseOrder(std::vector<int>& order) const {
    std::vector<std::vector<int>> orders;
    std::vector<int64_t> distinct;
    for (int i = 0; i < Count(kOrders); ++i) {
      std::vector<int>& axes = orders.emplace_back(order);
      std::ranges::stable_sort(axes, {}, [&](int axis) -> int64_t {
        if (!Cut(axis)) return 4;
        const bool leads = PartOf(axis) == kBatch || (panel_ == nullptr && axis != row_ && axis != column_);
        return leads ? -1 : std::ranges::find(kOrders[i], PartOf(axis)) - kOrders[i].begin();
      });
      if (std::ranges::count(orders, axes) == 1) distinct.push_back(i);
    }
    order = orders[ask_.Kind("tile_order", distinct, 0, "order of the cache tiles' loops")];
  }

  void ChooseRegisterOrder() {
    const auto loops = [&](int axis) { return sizes_[axis] > registers_[axis]; };
    std::vector<int>& order = schedule_.levels.back().order;
    const auto spatial = std::span(order).first(stage_.spatial);
    const bool choice = loops(column_) && std::ranges::count_if(spatial, loops) > 1;
    const bool columns_outside =
        choice && ask_.Whether("columns_outside", false, "keep a panel, not rows, in L1");
    std::ranges::stable_partition(spatial, [&](int axis) { return (axis == column_) == columns_outside; });
  }

  bool PrefersCopy(const Access& access) const {
    if (access.Scattered(vector_axis_)) return Reuse(access) > 1;
    if (&access != panel_ || !access.Uses(depth_)) return false;
    const bool contiguous = access.strides[depth_] <= registers_[column_];
    const bool aligned = access.strides[depth_] % schedule_.lanes == 0;
    const double bytes = FootprintBytes(access, enclosure_.sizes) / Points(BatchAxes(), stage_.axes);
    if (!aligned) return Reuse(access) >= 16;
    return !contiguous && Reuse(access) >= 6 && bytes > static_cast<double>(hardware_.l2_bytes) / 8;
  }

  uint64_t BatchAxes() const {
    uint64_t mask = 0;
    for (int axis = 0; axis < stage_.spatial; ++axis) {
      if (PartOf(axis) == kBatch && enclosure_.sizes[axis] == stage_.axes[axis].extent)
        mask |= uint64_t{1} << axis;
    }
    return mask;
  }

  // Only data from beyond L2 is worth asking for, or keeping out of the caches.
  void ChooseMemoryHints() {
    const auto bytes = [&](const Access& access) {
      return stage_.Points(access.axes) * access.element_bytes;
    };
    const auto far = [&](const Access& access) {
      const bool fresh = access.store ? enclosure_.internal
                                      : std::ranges::count(enclosure_.fresh_tensors, access.tensor) > 0;
      return !fresh && access.Uses(vector_axis_) &&
             bytes(access) > static_cast<double>(hardware_.l2_bytes) / 4;
    };
    const auto first = std::ranges::find_if(pattern_.accesses, far);
    if (first == pattern_.accesses.end()) return;
    std::vector<int64_t> distances = {0, 256, 1024, 4096, 16384};
    int64_t preferred = 0;
    double cost = 0;
    for (const Arithmetic& part : pattern_.arithmetic)
      cost += (part.axes >> vector_axis_ & 1) != 0 ? part.cost : 0;
    // A stage with much arithmetic can hide the fetching of the group's whole next tile, which follows this
    // one in memory if tiles are whole rows.
    if (enclosure_.in_group && cost >= kBusyStage && stage_.reductions.empty() &&
        enclosure_.sizes[vector_axis_] >= stage_.axes[vector_axis_].extent) {
      preferred = static_cast<int64_t>(
          std::min(FootprintBytes(*first, enclosure_.sizes), static_cast<double>(hardware_.l2_bytes)));
    }
    schedule_.prefetch_distance =
        static_cast<int>(ask_.Size("prefetch", distances, preferred, "bytes ahead to prefetch"));

    const Access& store = pattern_.accesses.back();
    const bool whole_lines = !store.Scattered(vector_axis_) &&
                             registers_[vector_axis_] * store.element_bytes % 64 == 0 &&
                             stage_.axes[vector_axis_].extent % schedule_.lanes == 0;
    if (!far(store) || !whole_lines || bytes(store) < static_cast<double>(hardware_.l2_bytes) ||
        (depth_ >= 0 && Cut(depth_)))
      return;
    const bool spills =
        2.5 * bytes(store) > static_cast<double>(std::max(hardware_.l3_bytes, hardware_.l2_bytes)) &&
        stage_.reductions.empty();
    schedule_.streaming_stores = ask_.Whether("streaming_stores", spills, "store past the caches");
  }

  void ChooseStagings(const TileLevel& level) {
    for (const Access& access : pattern_.accesses) {
      const bool shared = stage_.Points(access.axes) < stage_.Points();
      const bool along_reduction =
          (access.axes & ~stage_.SpatialMask()) != 0 && (access.axes & stage_.SpatialMask()) != 0;
      const bool required = access.operand >= 0 && access.operand == dot_operand_;
      if (!required && (!access.stageable || !along_reduction || (!shared && !access.constant) ||
                        schedule_.stagings.size() >= 4))
        continue;
      const bool fresh = std::ranges::count(enclosure_.fresh_tensors, access.tensor) > 0;
      const bool vectors = access.Uses(vector_axis_);
      const bool fits = FootprintBytes(access, level.sizes) <= 4.0 * static_cast<double>(hardware_.l2_bytes);
      std::vector<int64_t> choices = {kInPlace};
      StagingChoice preferred = kInPlace;
      if (access.constant) {
        choices.push_back(kAhead);
        if (vectors) preferred = kAhead;
      } else {
        if (fits && Reuse(access) > 1) choices.push_back(kPerTile);
        if (fits && PrefersCopy(access)) preferred = kPerTile;
        if (vectors && !fresh && (enclosure_.threaded || enclosure_.in_group)) choices.push_back(kPerRun);
        if (vectors && !fresh && enclosure_.in_group) {
          choices.push_back(kPerGroupTile);
          if (preferred == kPerTile || access.Scattered(vector_axis_)) preferred = kPerGroupTile;
        }
      }
      if (required) std::erase(choices, kInPlace);
      if (required && preferred == kInPlace) preferred = kPerTile;
      switch (ask_.Kind(
          fmt::format("stage{}", access.operand), choices, preferred,
          "copy this operand: 0 never, 1 per cache tile, 2 per group tile, 3 per run, 4 at compile time")) {
        case kPerTile:
          schedule_.stagings.push_back({access.operand, Memory::kThread, enclosure_.levels});
          break;
        case kPerGroupTile:
          schedule_.stagings.push_back({access.operand, Memory::kThread, enclosure_.levels - 1});
          break;
        case kPerRun:
          schedule_.stagings.push_back({access.operand, Memory::kWorkspace, 0});
          break;
        case kAhead:
          schedule_.stagings.push_back({access.operand, Memory::kConstant, 0});
          break;
        default:
          break;
      }
    }
  }

  const Stage& stage_;
  const AccessPattern& pattern_;
  const Hardware& hardware_;
  const Enclosure& enclosure_;
  const Asker& ask_;
  StageSchedule& schedule_;
  std::vector<int64_t> registers_;
  std::vector<int64_t> sizes_;
  int vector_axis_;
  int dot_operand_;
  int column_;
  int row_;
  int depth_;
  const Access* panel_ = nullptr;  // the operand along the columns that is reused most
};

}  // namespace

void ChooseCacheTile(const Stage& stage, const AccessPattern& pattern, const RegisterTile& tile,
                     const Hardware& hardware, const Enclosure& enclosure, const Asker& ask,
                     StageSchedule& schedule) {
  CacheRules(stage, pattern, tile, hardware, enclosure, ask, schedule).Run();
}

int64_t ChooseEvenTile(const Asker& ask, std::string_view name, std::string_view about, int64_t extent,
                       int64_t grain, int64_t wanted, int64_t least) {
  const int64_t steps = CeilDiv(extent, grain);
  const auto even = [&](int64_t steps_at_most) {
    return std::min(extent, CeilDiv(steps, CeilDiv(steps, std::max<int64_t>(steps_at_most, 1))) * grain);
  };
  std::vector<int64_t> sizes = {extent};
  for (int64_t count = 1; count < steps; count *= 2) {
    if (count * grain >= least) sizes.push_back(even(count));
  }
  return ask.Size(name, std::move(sizes), wanted >= extent ? extent : even(wanted / grain), about);
}

}  // namespace hone
