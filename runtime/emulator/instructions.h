// What retargeted code calls: NVVM's intrinsics, as NVIDIA's PTX manual defines their instructions.
#pragma once

#include <cstdint>
#include <string_view>

#include "jit/session.h"

namespace hone::emulator {

// void execute(int32_t instruction, uint64_t slots[kSlots])
inline constexpr const char* kExecuteName = "hone_emulator_execute";
inline constexpr int kSlots = 10;
// void check(const char* address, int32_t bytes, int32_t alignment, int32_t kind)
inline constexpr const char* kCheckGlobalName = "hone_emulator_check_global";
inline constexpr const char* kCheckSharedName = "hone_emulator_check_shared";
inline constexpr const char* kCheckAnyName = "hone_emulator_check_any";
// int32_t print(const char* format, const char* packed_values)
inline constexpr const char* kPrintName = "hone_emulator_print";
// char* base()
inline constexpr const char* kSharedBaseName = "hone_emulator_shared_base";

enum class AccessKind : uint8_t { kRead, kWrite, kAtomic };

// The number that `execute` takes for an intrinsic, or -1.
int FindInstruction(std::string_view intrinsic);

void RegisterSymbols(jit::Session& session);

}  // namespace hone::emulator
