// The part of the CUDA driver API that hone uses, as of version 11.8. The driver is loaded at run time,
// so building needs no toolkit and running on a CPU no driver.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace hone::cuda {

inline constexpr int kApiVersion = 11080;

using Result = int;
using Handle = void*;  // a context, module, function, stream, event, graph, link or pool
using Pointer = unsigned long long;

inline constexpr Result kStubLibrary = 34;
inline constexpr Result kNoDevice = 100;
inline constexpr Result kUnsupportedPtxVersion = 222;

inline constexpr int kMultiprocessorCount = 16;
inline constexpr int kL2CacheSize = 38;
inline constexpr int kComputeCapabilityMajor = 75;
inline constexpr int kComputeCapabilityMinor = 76;
inline constexpr int kMaxSharedMemoryPerBlockOptIn = 97;
inline constexpr int kMaxDynamicSharedSizeBytes = 8;
inline constexpr int kJitErrorLogBuffer = 5;
inline constexpr int kJitErrorLogBufferSizeBytes = 6;
inline constexpr int kJitInputPtx = 1;
inline constexpr int kStreamNonBlocking = 1;
inline constexpr int kCaptureModeThreadLocal = 1;
inline constexpr int kPoolReleaseThreshold = 4;

struct PoolProperties {
  int allocation_type = 1;  // pinned
  int handle_types = 0;
  int location_type = 1;  // a device
  int device = 0;
  void* security_attributes = nullptr;
  std::array<unsigned char, 64> reserved{};
};

// clang-format off
#define HONE_CUDA_FUNCTIONS(X) \
  X(GetErrorName, Result, const char**) \
  X(Init, unsigned) \
  X(DeviceGetCount, int*) \
  X(DeviceGet, int*, int) \
  X(DeviceGetName, char*, int, int) \
  X(DeviceGetPCIBusId, char*, int, int) \
  X(DeviceGetAttribute, int*, int, int) \
  X(DevicePrimaryCtxRetain, Handle*, int) \
  X(CtxGetCurrent, Handle*) \
  X(CtxGetDevice, int*) \
  X(CtxPushCurrent, Handle) \
  X(CtxPopCurrent, Handle*) \
  X(LinkCreate, unsigned, int*, void**, Handle*) \
  X(LinkAddData, Handle, int, void*, size_t, const char*, unsigned, int*, void**) \
  X(LinkComplete, Handle, void**, size_t*) \
  X(LinkDestroy, Handle) \
  X(ModuleLoadData, Handle*, const void*) \
  X(ModuleUnload, Handle) \
  X(ModuleGetFunction, Handle*, Handle, const char*) \
  X(ModuleGetGlobal, Pointer*, size_t*, Handle, const char*) \
  X(FuncSetAttribute, Handle, int, int) \
  X(LaunchKernel, Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void**, void**) \
  X(MemAlloc, Pointer*, size_t) \
  X(MemFree, Pointer) \
  X(MemPoolCreate, Handle*, const PoolProperties*) \
  X(MemPoolSetAttribute, Handle, int, void*) \
  X(MemPoolDestroy, Handle) \
  X(MemAllocFromPoolAsync, Pointer*, size_t, Handle, Handle) \
  X(MemFreeAsync, Pointer, Handle) \
  X(MemcpyAsync, Pointer, Pointer, size_t, Handle) \
  X(MemsetD8Async, Pointer, unsigned char, size_t, Handle) \
  X(StreamCreate, Handle*, unsigned) \
  X(StreamDestroy, Handle) \
  X(StreamSynchronize, Handle) \
  X(StreamBeginCapture, Handle, int) \
  X(StreamEndCapture, Handle, Handle*) \
  X(GraphInstantiateWithFlags, Handle*, Handle, unsigned long long) \
  X(GraphLaunch, Handle, Handle) \
  X(GraphExecDestroy, Handle) \
  X(GraphDestroy, Handle) \
  X(EventCreate, Handle*, unsigned) \
  X(EventDestroy, Handle) \
  X(EventRecord, Handle, Handle) \
  X(EventElapsedTime, float*, Handle, Handle)
// clang-format on

// Each member is the driver's function of that name after "cu".
struct Api {
#define HONE_DECLARE(name, ...) Result (*name)(__VA_ARGS__) = nullptr;  // NOLINT(bugprone-macro-parentheses)
  HONE_CUDA_FUNCTIONS(HONE_DECLARE)
#undef HONE_DECLARE
};

// Loads and initialises the driver on first use. Throws Error, saying what is missing.
const Api& Driver();

// Throws DeviceFault for a code after which the context is unusable, and Error for any other but success.
void Check(Result result, std::string_view doing);

}  // namespace hone::cuda
