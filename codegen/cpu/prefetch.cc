#include "codegen/cpu/prefetch.h"

#include <set>

#include "codegen/abi.h"
#include "search_spaces/arithmetic.h"

namespace hone {

void EmitPrefetches(ir::Builder& builder, const std::vector<const View*>& views, const Tile& tile,
                    int moving_axis, int64_t distance_bytes) {
  if (tile.vector_axis < 0) return;
  std::set<ir::Address> lines;

  for (const View* view : views) {
    const ir::Buffer& buffer = builder.buffer(view->buffer);
    if (buffer.place == ir::Place::kThread || !view->offset.Uses(tile.vector_axis)) continue;
    std::vector<int> axes;
    for (int axis = 0; axis < Count(tile.sides); ++axis) {
      if (view->offset.Uses(axis)) axes.push_back(axis);
    }
    // Where the loop leaps from row to row, the row's own next columns are what will be wanted.
    const int64_t bytes = Bytes(buffer.type);
    const int64_t width = RoundUp(tile.sides[tile.vector_axis].count, tile.lanes);
    const int64_t stride = view->offset.Coefficient(moving_axis);
    const int along = stride > 0 && (view->padded || stride <= width) ? moving_axis : tile.vector_axis;
    const int64_t ahead = distance_bytes / bytes / (along == moving_axis && stride > 0 ? stride : 1);
    for (Position position : Positions(tile, axes)) {
      position[along] += ahead;
      std::vector<Index> point;
      for (size_t axis = 0; axis < position.size(); ++axis)
        point.push_back(tile.sides[axis].origin + position[axis]);
      ir::Address line = view->At(point);
      line.offset =
          line.offset - (line.offset.constant() - FloorDiv(line.offset.constant(), kBufferAlignment / bytes) *
                                                      (kBufferAlignment / bytes));
      lines.insert(line);
    }
  }
  for (const ir::Address& line : lines) builder.Append({ir::Prefetch{line}});
}

}  // namespace hone
