// One stage, as one GPU block sees it.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "codegen/tile_evaluator.h"
#include "search_spaces/arithmetic.h"
#include "search_spaces/gpu/block_plan.h"

namespace hone {

// Hands out a block's shared memory.
class SharedMemory {
 public:
  explicit SharedMemory(ir::Builder& builder) : builder_(builder) {}

  int Allocate(const std::string& name, ScalarType type, int64_t elements) {
    const int buffer = builder_.AddBuffer({name, type, elements, ir::Place::kShared, used_bytes_});
    used_bytes_ += RoundUp(elements * Bytes(type), kGpuVectorBytes);
    most_bytes_ = std::max(most_bytes_, used_bytes_);
    return buffer;
  }

  int64_t used_bytes() const { return used_bytes_; }
  int64_t most_bytes() const { return most_bytes_; }
  // Frees everything allocated since used_bytes() was `bytes`.
  void Rewind(int64_t bytes) { used_bytes_ = bytes; }

 private:
  ir::Builder& builder_;
  int64_t used_bytes_ = 0;
  int64_t most_bytes_ = 0;
};

struct BlockStage {
  ir::Builder& builder;
  SharedMemory& shared;
  const StageGraph& graph;
  const Stage& stage;
  const StageSchedule& schedule;
  Index thread;
  int64_t threads = 0;  // of the block; a stage that has fewer repeats its work in the others
  Views views;
  View output;

  int64_t StepSize(int axis) const { return schedule.levels[kStepLevel].sizes[axis]; }
  // The number, along each axis, of worker `number`: a thread, or with the matrix instruction a warp.
  std::vector<Index> WorkerCoordinates(const Index& number) const;
};

// Loops over the steps of the reduction, for the results at `origins`. Each call of `consume` gets the
// step's origin on every axis, and views in which the staged operands are in shared memory.
using Consume = std::function<void(const std::vector<Index>& origins, const Views& views)>;
void EmitReductionSteps(const BlockStage& block, const std::vector<Index>& origins, const Consume& consume);

// Each computes and stores one step's tile of results.
void EmitThreadTiles(const BlockStage& block, const std::vector<Index>& origins);
void EmitMatrixTiles(const BlockStage& block, const std::vector<Index>& origins);

}  // namespace hone
