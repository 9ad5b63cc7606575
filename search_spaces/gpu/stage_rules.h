// The rules that map one stage onto blocks, warps and threads.
#pragma once

#include <optional>

#include "search_spaces/asker.h"
#include "search_spaces/gpu/block_plan.h"
#include "search_spaces/graph/access_pattern.h"
#include "search_spaces/target.h"

namespace hone {

struct GpuStage {
  const StageGraph& graph;
  const Stage& stage;
  const AccessPattern& pattern;
  const GpuHardware& gpu;
};

// A contraction's row axis: a spatial axis along which one operand is shared, while another is shared
// along the last. -1 if there is none.
int ContractionRow(const Stage& stage, const AccessPattern& pattern);

// Operands in shared memory, and a tile of results in each thread or warp.
StageSchedule ChooseContraction(const GpuStage& stage, const Asker& ask);

// What a stage inside a group is given: the block's threads, and its tile along one tied axis.
struct BlockShare {
  int64_t threads = 0;
  uint64_t tied = 0;  // the stage's own axes that blocks divide
  int axis = 0;
  int64_t size = 0;
  int64_t step = 0;  // of an online reduction, a power of two
};

// Any stage: threads run along the axis that coalesces its accesses, and along one more.
StageSchedule ChooseStream(const GpuStage& stage, const std::optional<BlockShare>& share, const Asker& ask);

// The axis along which the stage moves the most bytes contiguously; -1 if it has no axes.
int CoalescingAxis(const Stage& stage, const AccessPattern& pattern, uint64_t among = ~uint64_t{0});

// least, 2 * least, ... up to `most`; at least the first.
std::vector<int64_t> PowersOfTwo(int64_t least, int64_t most);

// Orders a contraction's tiles so that those in flight cover about a square.
void ChooseBand(const Stage& stage, const Asker& ask, StageSchedule& schedule);

// Sets the four levels from each axis's run, workers and repeats. Blocks take one step of each spatial axis.
struct AxisShape {
  int64_t run = 1;
  int64_t workers = 1;
  int64_t repeats = 1;
};
void SetLevels(const Stage& stage, const std::vector<AxisShape>& shapes, int fastest_axis,
               StageSchedule& schedule);

}  // namespace hone
