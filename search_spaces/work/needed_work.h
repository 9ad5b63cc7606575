// The work that every schedule of a program must do, for comparing its speed with the machine's limits.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "search_spaces/program.h"

namespace hone {

// How often one kind of instruction must run, in single lanes.
struct InstructionCount {
  Op op = Op::kAdd;  // kAdd stands for all that cost as little; kMultiplyAdd for a product and its sum
  ScalarType type = ScalarType::kF32;
  // For a reduction's products of two loads, the types that those are stored in, which a dot product could
  // take.
  std::optional<std::pair<ScalarType, ScalarType>> factors;
  double count = 0;
};

// A value that is written twice counts once. Nothing counts that `pad` or a condition on indices makes zero
// or hides, or that no output reads.
struct Needs {
  double operations = 0;  // with a multiply-add as two, and an elementary function as one
  double read_bytes = 0;
  double written_bytes = 0;
  std::vector<InstructionCount> instructions;
};
Needs CountNeeds(const Program& program);

Work NeededWork(const Program& program);

}  // namespace hone
