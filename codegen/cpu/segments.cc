#include "codegen/cpu/segments.h"

#include <algorithm>
#include <set>

#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

constexpr int64_t kMostPeeled = 3;

}  // namespace

std::vector<Segment> SplitAxis(const SegmentRequest& request) {
  const int64_t full = request.extent / request.tile;
  int64_t first = 0;
  int64_t last = full;
  for (const Index& condition : request.conditions) {
    const int64_t slope = condition.Coefficient(request.axis);
    if (slope == 0 || condition.UsesInQuotient(request.axis)) continue;
    const int64_t slack = (condition - Index::Variable(request.axis) * slope).Bounds(request.ranges).low;
    const int64_t begin =
        slope > 0 ? std::clamp<int64_t>(CeilDiv(CeilDiv(-slack, slope), request.tile), 0, full) : 0;
    const int64_t end =
        slope < 0 ? std::clamp<int64_t>(FloorDiv(FloorDiv(slack, -slope) + 1, request.tile), 0, full) : full;
    // A condition that may fail along most of the axis, as a triangular mask does, has no border.
    if (2 * (end - begin) < full && !(request.peel && full <= kMostPeeled)) continue;
    first = std::max(first, begin);
    last = std::min(last, end);
  }
  std::set<int64_t> cuts = {0, first, last, full};
  for (int64_t i = 1; request.peel && i < kMostPeeled; ++i) {
    if (first <= kMostPeeled && i < first) cuts.insert(i);
    if (full - last <= kMostPeeled && last + i < full) cuts.insert(last + i);
  }
  std::vector<Segment> segments;
  for (auto cut = cuts.begin(); std::next(cut) != cuts.end(); ++cut)
    segments.push_back({*cut, *std::next(cut), request.tile});
  if (request.extent % request.tile != 0) segments.push_back({full, full + 1, request.extent % request.tile});
  return segments;
}

}  // namespace hone
