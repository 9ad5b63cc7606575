// What a schedule with Hopper's warpgroup instruction implies for a block. One warp copies operand tiles
// into rings of shared memory; warpgroups multiply them, and hold every stage's results in registers.
#pragma once

#include "search_spaces/gpu/bulk_tile.h"
#include "search_spaces/graph/group.h"
#include "search_spaces/schedule.h"
#include "search_spaces/target.h"

namespace hone {

inline constexpr int64_t kWarpgroupSize = 128;
// One wgmma multiplies 64 rows, of which each warp has 16, by up to 256 columns, over a depth of 16.
inline constexpr int64_t kWarpgroupRows = 64;
inline constexpr int64_t kWarpRows = 16;
inline constexpr int64_t kWarpgroupDepth = 16;
inline constexpr int64_t kMostWarpgroupColumns = 256;
// Of an mbarrier.
inline constexpr int64_t kSignalBytes = 8;

// A stage's tile as a matrix.
struct FragmentStage {
  int position = 0;
  std::vector<int64_t> sizes;  // for each axis
  std::vector<int> rows;       // the axes that make up the rows, outermost first
  int column = -1;             // a spatial axis or a reduced one; -1 if the stage has one value for each row
  // Of a matrix product. `a` may be an earlier stage's tile.
  int depth = -1;
  Expr a;
  Expr b;
};

struct RingOperand {
  int stage = 0;  // a position in the graph
  Expr load;
  BulkTile tile;
};

// A ring of `slots`, each with a tile of every operand.
struct RingPlan {
  std::vector<RingOperand> operands;
  int64_t slots = 0;
};

struct WarpgroupPlan {
  std::vector<FragmentStage> stages;  // the host last
  RingPlan each_step;
  RingPlan each_tile;              // what stays the same through the steps of an online reduction
  std::optional<BulkTile> output;  // one warp's rows, if they leave through shared memory
  int64_t rows = 1;                // of a warpgroup
  int64_t consumers = 0;           // threads that multiply; those that copy follow them
  int64_t threads = 0;
  // What each thread that multiplies may use. With `trades_registers` the others keep only a few.
  int64_t registers = 0;
  int64_t spared_registers = 0;
  bool trades_registers = false;
  int64_t shared_bytes = 0;
};

// `schedule` is the host's, with its levels in range; the members' tiles follow from it. Nothing unless the
// group is one product of f16 or bf16 operands, or an online reduction over such products, and fits the GPU.
std::optional<WarpgroupPlan> PlanWarpgroups(const StageGraph& graph, const Group& group,
                                            const StageSchedule& schedule, const GpuHardware& gpu);

// The one schedule that a stage inside the host's tiles can have.
StageSchedule MemberSchedule(const FragmentStage& stage, int host);

// Whether blocks that are neighbours along an axis of the host need the same tile of the operand; and how
// many of a cluster do.
bool SharedAlong(const Group& group, int axis, const RingOperand& operand);
int64_t CountSharers(const Group& group, std::span<const int64_t> cluster, const RingOperand& operand);

// The axes of a product's stage that only its first operand uses; none if the stage is no such product.
std::vector<int> ProductRows(const StageGraph& graph, const Stage& stage);

// The least number of columns, or depth, that covers an extent.
int64_t CoveringSize(int64_t extent);

}  // namespace hone
