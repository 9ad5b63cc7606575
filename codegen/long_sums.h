// Keeps long sums of floats accurate, whatever the schedule.
//
// Adding n equal terms one after another is off by up to 3/8 n roundings, so 10^7 of them drift by percents.
// A long sum therefore runs in blocks. Each block starts from zero, and its result is added to a total that
// waits in memory, in f64 once there are many.
#pragma once

#include <cstdint>
#include <vector>

#include "codegen/loop_ir/builder.h"
#include "search_spaces/graph/stage_graph.h"

namespace hone {

// The most terms that an accumulator of a long sum takes in a row. In f32 they cost at most 5.7e-6.
inline constexpr int64_t kBlockTerms = 256;

// Whether the reduction is a sum of floats that is too long to run without blocks.
bool IsLongSum(const Stage& stage, const Reduction& reduction);
bool HasLongSum(const Stage& stage);

// The type of a total to which so many partial results of the reduction are added.
ScalarType TotalType(const Stage& stage, const Reduction& reduction, int64_t parts);

// The totals behind a tile's accumulators.
class BlockTotals {
 public:
  // `accumulators` has the variables of each of the stage's reductions; those of its long sums get totals.
  // About `blocks` blocks will end.
  BlockTotals(ir::Builder& builder, const Stage& stage,
              const std::vector<std::vector<ir::Register>>& accumulators, int64_t blocks);

  // Moves what each accumulator holds into its total.
  void EndBlock();
  // Leaves the whole sums in the accumulators.
  void Finish();

 private:
  struct Total {
    ir::Register accumulator;
    ir::Address address;
  };

  ir::Register Sum(const Total& total);

  ir::Builder& builder_;
  std::vector<Total> totals_;
};

}  // namespace hone
