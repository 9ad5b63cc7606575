#pragma once

#include <span>
#include <string_view>

#include "search_spaces/scalar_type.h"

namespace hone {

// One row for each vector instruction set that schedules can be written for.
struct InstructionSet {
  std::string_view name;          // as in `isa=avx2`
  std::string_view architecture;  // as LLVM names it
  std::string_view required;      // LLVM features, comma-separated
  std::string_view excluded;      // prefixes of the features that code for this set must not use
  int vector_bytes;
  int registers;
  bool fused_multiply_add;
};

// Widest first within an architecture.
std::span<const InstructionSet> InstructionSets();

// An instruction that adds, in each 32-bit lane, the products of a group of narrow elements.
struct DotInstruction {
  std::string_view features;  // any of these LLVM features provides it
  ScalarType first;
  ScalarType second;
  std::string_view intrinsic;  // followed by the vector's bits

  int Group() const { return 4 / Bytes(first); }
};

std::span<const DotInstruction> DotInstructions();

}  // namespace hone
