// Splits the register tiles along an axis into runs that can share code.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "search_spaces/index.h"

namespace hone {

// Tiles `begin` to `end` - 1, counted from the start of the axis, each of `count` points.
struct Segment {
  int64_t begin = 0;
  int64_t end = 0;
  int64_t count = 0;
};

struct SegmentRequest {
  int axis = 0;
  int64_t extent = 0;
  int64_t tile = 0;
  // Conditions over the stage's axes. The tiles where they all hold become a segment of their own.
  std::span<const Index> conditions;
  std::span<const Interval> ranges;  // of the stage's axes, as far as outer loops have narrowed them
  bool peel = false;                 // gives each tile of a short border its own segment
};

// In order; the last is the tail, if there is one.
std::vector<Segment> SplitAxis(const SegmentRequest& request);

}  // namespace hone
