#pragma once

#include "codegen/gpu/shared_memory.h"
#include "codegen/group_lowering.h"
#include "search_spaces/gpu/warpgroup_plan.h"

namespace hone {

// The tensor map through which the copy engine moves `tile` of a buffer, a panel at a time. Of the outermost
// dimension that the tile spans it takes only `outer_size` points.
int AddTensorMap(ir::Builder& builder, int buffer, const BulkTile& tile, int64_t outer_size);
// Where the copy of a panel starts in the tensor, for the tile at `origins`.
std::vector<Index> PanelCorner(const BulkTile& tile, std::span<const Index> origins, int64_t panel);

// Operand tiles on their way from one thread, which starts the copies, to the warps that multiply. Turn t
// uses slot t % slots, which has two signals:
//
//   copier:  await empty; announce the bytes on full; copy
//   warps:   await full;  multiply; arrive on empty, in every block of the cluster
class TileRing {
 public:
  // `readers` warps of each block read each turn. `block` is this block's number.
  TileRing(const GroupContext& context, SharedMemory& shared, const RingPlan& plan, int64_t readers,
           const Index& block);

  // For one thread, before any other use. It has 2 * slots signals from `first_signal` on.
  void Initialize(const ir::Address& first_signal);

  // `origins` gives where a stage's tile starts along each of its axes.
  void Fill(const Index& turn, const std::function<std::vector<Index>(int stage)>& origins);

  // For whole warps. Await returns the slot.
  Index Await(const Index& turn);
  void Release(const Index& turn, const Index& lane);

  // 16 points of `depth` from `first_depth` on, of the operand's rows or columns from `first` on.
  ir::SharedMatrix Matrix(const Node& load, const Index& slot, int depth, int64_t first_depth,
                          const Index& first) const;

 private:
  struct Operand {
    const RingOperand* plan = nullptr;
    int buffer = 0;
    int map = 0;
    int64_t sharers = 1;
    int64_t slice = 0;  // the points of the outermost axis that this block copies
    Index part;         // which of the sharers it is
    Index first_sharer;
    uint16_t pattern = 1;  // the sharers' ranks, from the first
  };

  ir::Address Signal(const Index& slot, bool empty) const;

  ir::Builder& builder_;
  int64_t slots_;
  int64_t readers_;
  int64_t cluster_blocks_ = 1;
  std::vector<Operand> operands_;
  ir::Address signals_;
};

}  // namespace hone
