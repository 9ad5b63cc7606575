// What generated host code calls to start a GPU kernel.
#pragma once

#include <cstdint>
#include <exception>

namespace hone {

// One run's launches. An exception cannot pass through generated code, so the first is kept until the
// run is over, and later launches are skipped.
class GpuLauncher {
 public:
  virtual ~GpuLauncher() = default;

  // The function that generated code knows as hone_gpu_launch.
  static void Entry(void* launcher, int32_t kernel, int32_t blocks, int32_t threads,
                    void** parameters) noexcept {
    auto& self = *static_cast<GpuLauncher*>(launcher);
    try {
      if (!self.failure_) self.Launch(kernel, blocks, threads, parameters);
    } catch (...) {
      self.failure_ = std::current_exception();
    }
  }

  void ThrowAnyFailure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  virtual void Launch(int kernel, int blocks, int threads, void** parameters) = 0;

  std::exception_ptr failure_;
};

}  // namespace hone
