#include "codegen/gpu/tile_order.h"

#include "search_spaces/arithmetic.h"
#include "search_spaces/gpu/block_plan.h"

namespace hone {

int64_t CountTiles(const Stage& host, const StageSchedule& schedule) {
  int64_t tiles = 1;
  for (const auto& [axis, count] : TileGrid(host, schedule)) tiles *= count;
  return tiles;
}

std::vector<Index> TileStarts(ir::Builder& builder, const Stage& host, const StageSchedule& schedule,
                              const Index& number) {
  // An axis may have several digits of the number, the most significant first.
  std::vector<std::pair<int, int64_t>> digits = TileGrid(host, schedule);
  if (const int64_t band = schedule.launch.band; band > 1) {
    digits[digits.size() - 2].second /= band;
    digits.emplace_back(digits[digits.size() - 2].first, band);
  }

  std::vector<int64_t> counts;
  counts.reserve(digits.size());
  for (const auto& [axis, count] : digits) counts.push_back(count);
  const std::vector<Index> values =
      builder.Digits(number, counts, [&](int i) { return host.axes[digits[i].first].name; });
  std::vector<Index> starts(host.spatial);
  for (int i = 0; i < Count(digits); ++i) {
    const int axis = digits[i].first;
    starts[axis] = starts[axis] * counts[i] + values[i] * schedule.levels[kBlockLevel].sizes[axis];
  }
  return starts;
}

}  // namespace hone
