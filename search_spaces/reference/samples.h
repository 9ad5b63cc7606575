// Seeded inputs, with the outputs they must give.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "search_spaces/reference/interpreter.h"

namespace hone {

enum class SampleKind : uint8_t {
  kRandom,         // redrawn from other ranges until the outputs are mostly finite
  kSmallIntegers,  // on which contractions are exact, so that one dropped term shows
  kNonFinite,      // random, with a NaN and both infinities in each float input
};

std::string_view Describe(SampleKind kind);

// Values for the inputs and outputs of `program`, by tensor; temporaries are left empty.
using Sample = std::vector<TensorValues>;

// A large program's tensors repeat, each kind with other periods: see periods.h.
Sample DrawSample(const Program& program, SampleKind kind, uint64_t seed);

// Writes every element of the tensor, in its type.
void EncodeWhole(const Tensor& tensor, const TensorValues& values, void* elements);

// The lowest CheckableShare among the outputs.
double CheckableShare(const Program& program, const Sample& sample);

}  // namespace hone
