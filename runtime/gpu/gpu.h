// A GPU as the runtime uses it: a CUDA device, or the emulator.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "runtime/kernel_code.h"
#include "search_spaces/error.h"
#include "search_spaces/target.h"

namespace hone {

// A CUstream; null is the default stream.
using Stream = void*;

// Aligned to 256 bytes.
using DeviceMemory = std::unique_ptr<char, std::function<void(char*)>>;

// A kernel has broken the device's rules. With CUDA the process can use the device no more.
class DeviceFault : public Error {
 public:
  using Error::Error;
};

struct GpuLaunch {
  int kernel = 0;
  LaunchShape shape;
  void** parameters = nullptr;
  Stream stream = nullptr;
  std::span<const std::span<const char>> buffers;  // all that the kernel may touch; the emulator checks it
};

// A kernel's device code. Thread-safe.
class GpuProgram {
 public:
  virtual ~GpuProgram() = default;
  // Enqueues it.
  virtual void Launch(const GpuLaunch& launch) const = 0;
  // The device memory of one of its variables. Throws Error if it has none of that name.
  virtual std::span<char> FindVariable(const std::string& name) const = 0;
};

// Thread-safe. Every method throws Error. It must outlive what it returns.
class Gpu {
 public:
  virtual ~Gpu() = default;

  // The host code must outlive the result.
  virtual std::unique_ptr<GpuProgram> Load(const KernelCode& code) = 0;

  virtual DeviceMemory Allocate(int64_t bytes) = 0;
  // Usable by work enqueued on `stream` until it is destroyed. Safe while the stream is being captured.
  virtual DeviceMemory AllocateInOrder(int64_t bytes, Stream stream) = 0;

  // These enqueue. Either side of a copy may be host memory.
  virtual void Copy(void* to, const void* from, int64_t bytes, Stream stream) = 0;
  virtual void Fill(void* to, uint8_t byte, int64_t bytes, Stream stream) = 0;
  virtual void Wait(Stream stream) = 0;

  // Records what `work` enqueues. Each call of the result runs `before`, then replays the work and
  // returns its time on the device, without the cost of launching it from the host.
  using Enqueue = std::function<void(Stream)>;
  virtual std::function<double()> RecordNs(Enqueue work, Enqueue before) = 0;
};

std::shared_ptr<Gpu> OpenGpu(const Target& target);

}  // namespace hone
