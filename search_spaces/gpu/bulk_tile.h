// Tiles that Hopper's copy engine moves between a tensor and shared memory.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "search_spaces/program.h"

namespace hone {

// The widest row that the engine swizzles. A pattern repeats after eight rows.
inline constexpr int64_t kSwizzleBytes = 128;
inline constexpr int64_t kSwizzleRows = 8;

// In shared memory the innermost dimension is cut into panels, each of them one copy:
//
//   [panel][the outer dimensions, as rows][32, 64 or 128 bytes]
//
// The 16-byte pieces of a row are swizzled, so that a column lies in all banks. Points outside the tensor
// read as zeros and are not written.
struct BulkTile {
  struct Dimension {
    int64_t extent = 0;
    int64_t stride = 0;  // in elements
    Index subscript;     // over the stage's axes
    int axis = -1;       // the one along which the tile spans it, if any
    int64_t size = 1;
  };

  std::vector<Dimension> dimensions;  // innermost first
  int element_bytes = 0;
  int64_t width = 0;  // of a panel, in elements
  int64_t rows = 1;

  int64_t RowBytes() const { return width * element_bytes; }
  int64_t Panels() const { return dimensions[0].size / width; }
  // Along the outermost axis that it spans.
  int64_t OuterSize() const;
  int64_t Elements() const { return rows * dimensions[0].size; }
  int64_t Bytes() const { return Elements() * element_bytes; }
  // The axes that it spans, outermost first.
  std::vector<int> Axes() const;
};

// The tile of tensor[subscripts] that has `sizes` points of each of `axes`. Nothing if the engine cannot
// copy it, or would not stop at the end of one of the axes in the mask `clipped`.
std::optional<BulkTile> PlanBulkTile(const Tensor& tensor, std::span<const Index> subscripts,
                                     std::span<const Axis> axes, std::span<const int64_t> sizes,
                                     uint64_t clipped);

}  // namespace hone
