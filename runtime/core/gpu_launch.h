// What generated host code calls to start a GPU kernel.
#pragma once

#include <cstdint>
#include <exception>

#include "codegen/abi.h"

namespace hone {

// One run's launches. An exception cannot pass through generated code, so the first is kept until the
// run is over, and later launches are skipped.
class GpuLauncher {
 public:
  virtual ~GpuLauncher() = default;

  // The functions that generated code knows as hone_gpu_launch and hone_gpu_map.
  static void Entry(void* launcher, int32_t kernel, int32_t blocks, int32_t threads,
                    void** parameters) noexcept {
    Guard(launcher, [&](GpuLauncher& self) { self.Launch(kernel, blocks, threads, parameters); });
  }
  static void MapEntry(void* launcher, void* map, void* tensor, const TensorMapShape* shape) noexcept {
    Guard(launcher, [&](GpuLauncher& self) { self.Map(map, tensor, *shape); });
  }

  void ThrowAnyFailure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  template <typename Action>
  static void Guard(void* launcher, const Action& action) noexcept {
    auto& self = *static_cast<GpuLauncher*>(launcher);
    try {
      if (!self.failure_) action(self);
    } catch (...) {
      self.failure_ = std::current_exception();
    }
  }

  virtual void Launch(int kernel, int blocks, int threads, void** parameters) = 0;
  virtual void Map(void* map, void* tensor, const TensorMapShape& shape) = 0;

  std::exception_ptr failure_;
};

}  // namespace hone
