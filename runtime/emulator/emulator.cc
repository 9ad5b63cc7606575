#include "runtime/emulator/emulator.h"

#include <chrono>
#include <cstring>

#include "runtime/core/gpu_launch.h"
#include "runtime/emulator/block_runner.h"
#include "runtime/emulator/retarget.h"
#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

constexpr int64_t kDeviceAlignment = 256;

class EmulatedProgram : public GpuProgram {
 public:
  explicit EmulatedProgram(const KernelCode& code)
      : entry_(GpuEntryOf(code)), shared_bytes_(code.shared_bytes) {
    for (size_t i = 0; i < shared_bytes_.size(); ++i) {
      kernels_.push_back(reinterpret_cast<emulator::ThreadFunction*>(
          code.find(kGpuKernelPrefix + std::to_string(i) + emulator::kThreadSuffix)));
    }
  }

  void Run(const GpuRun& run) const override {
    Launcher launcher(*this, run);
    entry_(run.arguments, run.constants, run.workspace, static_cast<GpuLauncher*>(&launcher));
    launcher.ThrowAnyFailure();
  }

 private:
  class Launcher : public GpuLauncher {
   public:
    Launcher(const EmulatedProgram& program, const GpuRun& run) : program_(program), run_(run) {}

   private:
    void Launch(int kernel, int blocks, int threads, void** parameters) override {
      emulator::BlockRunner runner({program_.kernels_[kernel], parameters, blocks, threads,
                                    program_.shared_bytes_[kernel], run_.buffers});
      // Last first, since no kernel may rely on the order of blocks.
      for (int block = blocks - 1; block >= 0; --block) runner.Run(block);
    }

    const EmulatedProgram& program_;
    const GpuRun& run_;
  };

  GpuEntryFunction* entry_;
  std::vector<int64_t> shared_bytes_;
  std::vector<emulator::ThreadFunction*> kernels_;
};

class Emulator : public Gpu {
 public:
  std::unique_ptr<GpuProgram> Load(const KernelCode& code) override {
    return std::make_unique<EmulatedProgram>(code);
  }

  DeviceMemory Allocate(int64_t bytes) override {
    DeviceMemory memory(
        static_cast<char*>(std::aligned_alloc(kDeviceAlignment, RoundUp(bytes + 1, kDeviceAlignment))),
        std::free);
    if (!memory) Fail("cannot allocate {} MiB of memory", bytes >> 20);
    Fill(memory.get(), 0xFF, bytes, nullptr);
    return memory;
  }

  DeviceMemory AllocateInOrder(int64_t bytes, Stream /*stream*/) override { return Allocate(bytes); }
  void Copy(void* to, const void* from, int64_t bytes, Stream /*stream*/) override {
    std::memcpy(to, from, bytes);
  }
  void Fill(void* to, uint8_t byte, int64_t bytes, Stream /*stream*/) override {
    std::memset(to, byte, bytes);
  }
  void Wait(Stream /*stream*/) override {}

  std::function<double()> RecordNs(Enqueue work, Enqueue before) override {
    return [work = std::move(work), before = std::move(before)] {
      before(nullptr);
      const auto start = std::chrono::steady_clock::now();
      work(nullptr);
      return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
    };
  }
};

}  // namespace

std::shared_ptr<Gpu> OpenEmulator() { return std::make_shared<Emulator>(); }

}  // namespace hone
