#include "runtime/gpu/cuda_api.h"

#include <dlfcn.h>

#include <algorithm>

#include "runtime/gpu/gpu.h"

namespace hone::cuda {
namespace {

constexpr auto kStickyErrors =
    std::to_array<Result>({226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911});

Api Load() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr)
    Fail(
        "the target needs NVIDIA's driver, which is not installed ({}); --target emulator runs GPU code "
        "without one",
        dlerror());
  // A stub has no working cuGetProcAddress, so it is recognised first.
  const auto initialize = reinterpret_cast<Result (*)(unsigned)>(dlsym(library, "cuInit"));
  const Result started = initialize != nullptr ? initialize(0) : kStubLibrary;
  if (started == kStubLibrary)
    Fail("libcuda.so.1 is the CUDA toolkit's stub, not a driver; take its folder off the library path");
  if (started == kNoDevice)
    Fail("NVIDIA's driver finds no CUDA device; check CUDA_VISIBLE_DEVICES and the container's devices");
  if (started != 0) Fail("NVIDIA's driver does not start: CUDA error {}", started);

  // cuda.h renames many functions, so dlsym would find their oldest versions.
  const auto resolve =
      reinterpret_cast<Result (*)(const char*, void**, int, uint64_t)>(dlsym(library, "cuGetProcAddress"));
  const auto find = [&](const char* name) {
    void* address = nullptr;
    if (resolve == nullptr || resolve(name, &address, kApiVersion, 0) != 0 || address == nullptr) {
      Fail("NVIDIA's driver lacks {}; hone needs one for CUDA 11.8 or later", name);
    }
    return address;
  };
  Api api;
#define HONE_FIND(name, ...) api.name = reinterpret_cast<decltype(api.name)>(find("cu" #name));
  HONE_CUDA_FUNCTIONS(HONE_FIND)
#undef HONE_FIND
  return api;
}

}  // namespace

const Api& Driver() {
  static const Api api = Load();
  return api;
}

void Check(Result result, std::string_view doing) {
  if (result == 0) return;
  if (result == kUnsupportedPtxVersion)
    Fail("NVIDIA's driver is too old for hone's PTX; it needs one for CUDA 11.8 or later");
  const char* name = nullptr;
  Driver().GetErrorName(result, &name);
  const std::string message =
      fmt::format("cannot {}: {} ({})", doing, name != nullptr ? name : "CUDA error", result);
  if (std::ranges::count(kStickyErrors, result) > 0) throw DeviceFault(message);
  throw Error(message);
}

}  // namespace hone::cuda
