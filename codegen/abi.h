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

// void hone_gpu_launch(void* launcher, int32_t kernel, int32_t blocks, int32_t threads, void** parameters)
inline constexpr const char* kGpuLaunchName = "hone_gpu_launch";

// A tensor as Hopper's copy engine sees it, innermost dimension first. Rows in shared memory are
// box[0] elements, swizzled.
struct TensorMapShape {
  uint32_t rank = 0;
  uint32_t element_bytes = 0;
  std::array<uint64_t, 5> extents{};
  std::array<uint64_t, 5> strides{};  // in bytes
  std::array<uint32_t, 5> box{};      // what one copy covers
  std::array<uint32_t, 5> steps{};    // it takes every so many elements of that
};

// void hone_gpu_map(void* launcher, void* map, void* tensor, const TensorMapShape* shape) fills in a map,
// which a kernel takes by value.
inline constexpr const char* kGpuMapName = "hone_gpu_map";
inline constexpr int kTensorMapBytes = 128;

// What a launch needs beside its blocks, threads and parameters.
struct GpuKernelNeeds {
  int64_t shared_bytes = 0;
  int64_t cluster_blocks = 1;
  bool early = false;  // it waits itself for the launch before it
};

// Kernel i of a device module has this name, followed by i.
inline constexpr const char* kGpuKernelPrefix = "hone_kernel_";

// Buffers within the constants and the workspace start at multiples of this.
inline constexpr int64_t kBufferAlignment = 64;

struct MemoryNeeds {
  int64_t constant_bytes = 0;
  int64_t workspace_bytes = 0;
};

}  // namespace hone
