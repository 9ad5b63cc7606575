#include "search_spaces/instruction_set.h"

#include <array>

namespace hone {

std::span<const InstructionSet> InstructionSets() {
  static constexpr auto kSets = std::to_array<InstructionSet>({
      {"avx512", "x86_64", "avx512f,avx512bw,avx512dq,avx512vl,fma", "amx", 64, 32, true},
      {"avx2", "x86_64", "avx2,fma", "amx,avx512,avx10,evex", 32, 16, true},
      {"sse2", "x86_64", "sse2", "amx,avx,evex,sse3,ssse3,sse4,fma,f16c,xop,vaes,vpclmul,gfni,sha512,sm3,sm4",
       16, 16, false},
      {"neon", "aarch64", "neon", "sve,sme", 16, 32, true},
  });
  return kSets;
}

std::span<const DotInstruction> DotInstructions() {
  static constexpr auto kInstructions = std::to_array<DotInstruction>({
      {"avx512bf16", ScalarType::kBF16, ScalarType::kBF16, "llvm.x86.avx512bf16.dpbf16ps."},
      {"avx512vnni,avxvnni", ScalarType::kU8, ScalarType::kI8, "llvm.x86.avx512.vpdpbusd."},
  });
  return kInstructions;
}

}  // namespace hone
