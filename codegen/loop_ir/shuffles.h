// Shuffle networks.
#pragma once

#include <vector>

#include "codegen/loop_ir/builder.h"

namespace hone::ir {

// Transposes as many vectors as each has lanes.
std::vector<Register> Transpose(Builder& builder, std::vector<Register> rows);

// Combines the lanes of a vector into a scalar, always in the same order.
Register ReduceLanes(Builder& builder, Op combiner, Register vector);

// What ReduceLanes gives for each vector, to the bit, in fewer steps: vectors share a register as they
// shrink.
std::vector<Register> ReduceLanesOfEach(Builder& builder, Op combiner, std::vector<Register> vectors);

// On a GPU: combines a scalar with that of the thread whose number differs by XOR with `distance`.
Register CombineWithThread(Builder& builder, Op combiner, Register value, int distance);

// Lanes first, first + step, ... of `low` followed by `high`.
Register PickLanes(Builder& builder, Register low, Register high, int count, int first, int step);

}  // namespace hone::ir
