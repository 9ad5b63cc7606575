// How an emulated instruction is written.
#pragma once

#include <bit>
#include <span>
#include <string_view>

#include "runtime/emulator/block_runner.h"

namespace hone::emulator {

// One operand in each. The result is written over them: a structure of 32-bit values, packed from the first.
using Slots = uint64_t*;
using Warp = BlockRunner::Warp;

struct Instruction {
  std::string_view name;  // of an intrinsic, after "llvm.nvvm."; or what inline PTX starts with
  void (*execute)(BlockRunner&, Slots, const char* text);
};

inline uint32_t Word(const uint64_t* slots, int i) { return static_cast<uint32_t>(slots[i]); }
inline char* PointerIn(const uint64_t* slots, int i) { return std::bit_cast<char*>(slots[i]); }

template <void (*kInstruction)(BlockRunner&, Warp, const char*)>
void AsWarp(BlockRunner& block, Slots slots, const char* text) {
  block.JoinWarp(kInstruction, slots, text);
}

// The inline PTX that the emulator has. Where several match, the first counts.
std::span<const Instruction> HopperInstructions();

// What the emulator keeps in a tensor map's bytes.
struct EmulatedMap {
  char* tensor;
  const TensorMapShape* shape;
};

}  // namespace hone::emulator
