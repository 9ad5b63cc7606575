// One stage, as one GPU block sees it.
#pragma once

#include <functional>
#include <vector>

#include "codegen/gpu/shared_memory.h"
#include "codegen/tile_evaluator.h"

namespace hone {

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
// step's origin on every axis, and views in which the staged operands are in shared memory. It updates each
// of `accumulators`, with the error of `roundings` additions; so long sums can end their blocks between
// steps.
using Consume = std::function<void(const std::vector<Index>& origins, const Views& views)>;
void EmitReductionSteps(const BlockStage& block, const std::vector<Index>& origins,
                        const Totals& accumulators, int64_t roundings, const Consume& consume);

// Each computes and stores one step's tile of results.
void EmitThreadTiles(const BlockStage& block, const std::vector<Index>& origins);
void EmitMatrixTiles(const BlockStage& block, const std::vector<Index>& origins);

}  // namespace hone
