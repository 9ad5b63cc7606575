// What a compiled kernel looks like from outside.
#pragma once

#include <cstdint>

namespace hone {

// `arguments` are the other inputs, then the outputs.
using EntryFunction = void(void* const* arguments, const void* constants, void* workspace);
inline constexpr const char* kEntryName = "hone_entry";

// `inputs` are the const inputs. It fills `constants`, and exists only if the kernel has any.
using PrepareFunction = void(const void* const* inputs, void* constants, void* workspace);
inline constexpr const char* kPrepareName = "hone_prepare";

// void hone_parallel_for(void (*task)(void* closure, int64_t index), void* closure, int64_t count)
inline constexpr const char* kParallelForName = "hone_parallel_for";

// Buffers within the constants and the workspace start at multiples of this.
inline constexpr int64_t kBufferAlignment = 64;

struct MemoryNeeds {
  int64_t constant_bytes = 0;
  int64_t workspace_bytes = 0;
};

}  // namespace hone
