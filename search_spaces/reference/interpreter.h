// The reference that candidates are checked against. It shares nothing with the lowering.
#pragma once

#include <vector>

#include "search_spaces/program.h"
#include "search_spaces/reference/bounded.h"

namespace hone {

// The elements of a tensor, row-major; or of one period of it.
struct TensorValues {
  std::vector<double> values;
  std::vector<double> errors;    // empty where the values are exact
  std::vector<int64_t> periods;  // for each dimension; empty if the values are the whole tensor's

  Bounded operator[](size_t i) const { return {values[i], errors.empty() ? 0 : errors[i]}; }
};

// `tensors` has one entry for each tensor of `program`, with the inputs filled in. Fills in the rest,
// on all of TBB's threads.
void Interpret(const Program& program, std::vector<TensorValues>& tensors);

}  // namespace hone
