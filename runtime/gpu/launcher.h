// What generated host code calls to start a GPU kernel.
#pragma once

#include <exception>

#include "runtime/gpu/gpu.h"

namespace hone {

// Throws Error if no CUDA device would take the launch.
void RequireLaunchable(const LaunchShape& shape);

// One run's launches, on the thread that makes it. An exception cannot pass through generated code, so the
// first is kept until the run is over, and later launches are skipped.
class GpuLauncher {
 public:
  // `buffers` is the device memory that the kernels may touch.
  GpuLauncher(Gpu& gpu, const GpuProgram& program, Stream stream, std::vector<std::span<const char>> buffers);
  GpuLauncher(const GpuLauncher&) = delete;
  GpuLauncher& operator=(const GpuLauncher&) = delete;
  ~GpuLauncher();

  void ThrowAnyFailure() const;

  // The functions of codegen/abi.h. Shared host memory is copied to the device for one launch, and back.
  static void Launch(GpuLauncher* self, int32_t kernel, const LaunchShape* shape, void** parameters) noexcept;
  static GpuLauncher* Current() noexcept;
  static void Share(char* address, int64_t bytes) noexcept;
  static void* Locate(void* pointer) noexcept;

 private:
  struct Shared {
    std::span<char> host;
    DeviceMemory device;
  };

  template <typename Action>
  void Attempt(const Action& action) noexcept;

  Gpu& gpu_;
  const GpuProgram& program_;
  Stream stream_;
  std::vector<std::span<const char>> buffers_;
  std::vector<Shared> shared_;
  std::exception_ptr failure_;
  GpuLauncher* outer_;
};

}  // namespace hone
