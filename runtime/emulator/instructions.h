// What retargeted code calls: NVVM's intrinsics, as NVIDIA's PTX manual defines their instructions.
#pragma once

#include <cstdint>
#include <string_view>

#include "jit/session.h"

namespace hone::emulator {

// void execute(int32_t instruction, uint64_t slots[kSlots])
inline constexpr const char* kExecuteName = "hone_emulator_execute";
inline constexpr int kSlots = 10;
// void check(const char* address, int32_t space, int32_t bytes, int32_t alignment, int32_t kind, uint64_t
// value)
inline constexpr const char* kCheckName = "hone_emulator_check";
inline constexpr int kGlobalSpace = 1;
inline constexpr int kSharedSpace = 3;
// int32_t print(const char* format, const char* packed_values)
inline constexpr const char* kPrintName = "hone_emulator_print";
// char* base()
inline constexpr const char* kSharedBaseName = "hone_emulator_shared_base";

enum class AccessKind : uint8_t { kRead, kWrite, kAtomic, kKnownWrite };

// The number that `execute` takes for an intrinsic, or -1.
int FindInstruction(std::string_view intrinsic);

void RegisterSymbols(jit::Session& session);

}  // namespace hone::emulator
