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

// For a GPU the entry launches kernels through hone_gpu_launch, handing on `launcher`. Its scalar inputs
// are in host memory, and the rest in the device's, aligned to 16 bytes. hone_prepare fills host memory.
using GpuEntryFunction = void(void* const* arguments, const void* constants, void* workspace, void* launcher);

// void hone_gpu_launch(void* launcher, int32_t kernel, int32_t blocks, int32_t threads, void** parameters)
inline constexpr const char* kGpuLaunchName = "hone_gpu_launch";

// Kernel i of a device module has this name, followed by i.
inline constexpr const char* kGpuKernelPrefix = "hone_kernel_";

// Buffers within the constants and the workspace start at multiples of this.
inline constexpr int64_t kBufferAlignment = 64;

struct MemoryNeeds {
  int64_t constant_bytes = 0;
  int64_t workspace_bytes = 0;
};

}  // namespace hone
