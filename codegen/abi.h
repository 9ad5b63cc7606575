// What a compiled kernel looks like from outside.
#pragma once

#include <array>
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

struct LaunchShape {
  std::array<int64_t, 3> blocks = {1, 1, 1};
  std::array<int64_t, 3> threads = {1, 1, 1};
  int64_t shared_bytes = 0;  // dynamic, beyond what the kernel always has
};
// void hone_gpu_launch(void* launcher, int32_t kernel, const LaunchShape* shape, void** parameters)
inline constexpr const char* kGpuLaunchName = "hone_gpu_launch";

// For host code that is the user's, which hands kernels its own memory. It shares each buffer of a launch,
// and then passes each pointer as it is located. void* launcher(); void share(uintptr_t address, int64_t
// bytes); void* locate(void* pointer)
inline constexpr const char* kGpuLauncherName = "hone_gpu_launcher";
inline constexpr const char* kGpuShareName = "hone_gpu_share";
inline constexpr const char* kGpuLocateName = "hone_gpu_locate";

// Kernel i of a device module has this name, followed by i.
inline constexpr const char* kGpuKernelPrefix = "hone_kernel_";

// Buffers within the constants and the workspace start at multiples of this.
inline constexpr int64_t kBufferAlignment = 64;

struct MemoryNeeds {
  int64_t constant_bytes = 0;
  int64_t workspace_bytes = 0;
};

}  // namespace hone
