#pragma once

#include <span>
#include <string_view>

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

}  // namespace hone
