#include "runtime/emulator/emulator.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "runtime/emulator/block_runner.h"
#include "runtime/emulator/retarget.h"
#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

constexpr int64_t kDeviceAlignment = 256;

class EmulatedProgram : public GpuProgram {
 public:
  explicit EmulatedProgram(const KernelCode& code)
      : shared_bytes_(code.shared_bytes),
        layout_(*static_cast<const emulator::Layout*>(code.find(emulator::kLayoutName))) {
    for (size_t i = 0; i < shared_bytes_.size(); ++i) {
      kernels_.push_back(reinterpret_cast<emulator::ThreadFunction*>(
          code.find(kGpuKernelPrefix + std::to_string(i) + emulator::kThreadSuffix)));
    }
  }

  void Launch(const GpuLaunch& launch) const override {
    std::vector<std::span<const char>> buffers(launch.buffers.begin(), launch.buffers.end());
    for (const emulator::Variable& variable : variables())
      buffers.emplace_back(variable.address, variable.bytes);
    const auto& [blocks, threads, extra_bytes] = launch.shape;
    emulator::BlockRunner runner({kernels_[launch.kernel], launch.parameters, launch.shape,
                                  static_cast<int>(threads[0] * threads[1] * threads[2]),
                                  layout_.static_shared_bytes + shared_bytes_[launch.kernel] + extra_bytes,
                                  buffers});
    // Last first, since no kernel may rely on the order of blocks.
    for (int64_t block = blocks[0] * blocks[1] * blocks[2] - 1; block >= 0; --block) runner.Run(block);
  }

  std::span<char> FindVariable(const std::string& name) const override {
    const auto found = std::ranges::find(variables(), name, &emulator::Variable::name);
    if (found == variables().end()) Fail("the kernel has no variable '{}' that can be set", name);
    return {found->address, found->bytes};
  }

 private:
  std::span<const emulator::Variable> variables() const { return {layout_.variables, layout_.count}; }

  std::vector<int64_t> shared_bytes_;
  emulator::Layout layout_;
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
