#include "search_spaces/gpu/bulk_tile.h"

#include <algorithm>
#include <bit>

#include "search_spaces/arithmetic.h"
#include "search_spaces/gpu/block_plan.h"

namespace hone {
namespace {

// The limits of cuTensorMapEncodeTiled.
constexpr size_t kMostDimensions = 5;
constexpr int64_t kMostBoxSize = 256;
constexpr int64_t kMostElementStride = 8;

bool HasQuotient(const Index& index) {
  return std::ranges::any_of(index.terms(), [](const Index::Term& term) { return term.variable < 0; });
}

// Fused axes left a quotient and a remainder in two subscripts, which cancel in one merged dimension.
std::vector<BulkTile::Dimension> MergedDimensions(const Tensor& tensor, std::span<const Index> subscripts) {
  std::vector<BulkTile::Dimension> dimensions;
  int64_t stride = 1;
  for (int d = Count(subscripts) - 1; d >= 0; stride *= tensor.shape[d--]) {
    if (tensor.shape[d] == 1 && subscripts[d] == 0) continue;
    if (dimensions.empty() || !HasQuotient(dimensions.back().subscript)) {
      dimensions.push_back({tensor.shape[d], stride, subscripts[d]});
      continue;
    }
    BulkTile::Dimension& inner = dimensions.back();
    inner.subscript = inner.subscript + subscripts[d] * inner.extent;
    inner.extent *= tensor.shape[d];
  }
  return dimensions;
}

}  // namespace

int64_t BulkTile::OuterSize() const {
  return std::ranges::find(dimensions, Axes()[0], &Dimension::axis)->size;
}

std::vector<int> BulkTile::Axes() const {
  std::vector<int> axes;
  for (const Dimension& dimension : dimensions) {
    if (dimension.axis >= 0) axes.insert(axes.begin(), dimension.axis);
  }
  return axes;
}

std::optional<BulkTile> PlanBulkTile(const Tensor& tensor, std::span<const Index> subscripts,
                                     std::span<const Axis> axes, std::span<const int64_t> sizes,
                                     uint64_t clipped) {
  BulkTile tile{MergedDimensions(tensor, subscripts), hone::Bytes(tensor.type)};
  if (tile.dimensions.empty() || tile.dimensions.size() > kMostDimensions) return std::nullopt;
  const int64_t vector = kGpuVectorBytes / tile.element_bytes;
  uint64_t spanned = 0;
  for (BulkTile::Dimension& dimension : tile.dimensions) {
    const bool innermost = &dimension == tile.dimensions.data();
    const Index& subscript = dimension.subscript;
    if (HasQuotient(subscript) || dimension.extent > INT32_MAX / 2 ||
        (!innermost && dimension.stride % vector != 0))
      return std::nullopt;
    for (const Index::Term& term : subscript.terms()) {
      const int axis = term.variable;
      const int64_t size = sizes[axis];
      // A copy starts on 16 bytes.
      if (innermost && (size * term.coefficient % vector != 0 || subscript.constant() % vector != 0))
        return std::nullopt;
      if (size == 1) continue;
      const bool stops = axes[axis].extent % size == 0 ||
                         (subscript.AsVariable() == axis && dimension.extent == axes[axis].extent);
      if (dimension.axis >= 0 || (spanned >> axis & 1) != 0 || term.coefficient < 1 ||
          term.coefficient > (innermost ? 1 : kMostElementStride) || size * term.coefficient > kMostBoxSize ||
          ((clipped >> axis & 1) != 0 && !stops)) {
        return std::nullopt;
      }
      spanned |= uint64_t{1} << axis;
      dimension.axis = axis;
      dimension.size = size;
      if (!innermost) tile.rows *= size;
    }
  }
  const int64_t length = tile.dimensions[0].size;
  tile.width = std::min(length, kSwizzleBytes / tile.element_bytes);
  const bool swizzles = tile.width >= 2 * vector && std::has_single_bit(static_cast<uint64_t>(tile.width)) &&
                        length % tile.width == 0 && tile.rows % kSwizzleRows == 0;
  return swizzles ? std::optional(std::move(tile)) : std::nullopt;
}

}  // namespace hone
