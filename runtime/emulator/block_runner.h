#pragma once

#include <array>
#include <deque>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "codegen/abi.h"
#include "runtime/aligned_buffer.h"
#include "runtime/emulator/fibers.h"
#include "runtime/emulator/instructions.h"

namespace hone::emulator {

using ThreadFunction = void(void** parameters);

struct LaunchDescription {
  ThreadFunction* function = nullptr;
  void** parameters = nullptr;
  LaunchShape shape;
  int threads = 0;  // of a block
  int64_t shared_bytes = 0;
  std::span<const std::span<const char>> buffers;
};

// Runs a launch's blocks, one at a time. Each thread is a fiber that runs until it must wait for its warp
// or its block. Their order is drawn anew at every barrier.
class BlockRunner {
 public:
  explicit BlockRunner(const LaunchDescription& launch);

  // Throws DeviceFault.
  void Run(int64_t block);

  // The rest is for the running fiber.
  static BlockRunner& Current();
  const LaunchDescription& launch() const { return launch_; }
  int64_t block() const { return block_; }
  int thread() const { return thread_; }
  char* shared_base() const { return shared_.data(); }

  bool IsShared(const char* address) const;

  // Abandons the block.
  [[noreturn]] void Fault(std::string_view problem);

  void CheckGlobal(const char* address, int bytes, int alignment, AccessKind kind);
  // Also faults if, since the last barrier, another thread has touched those bytes and one of the two writes.
  // A write whose value is known, and is what another has just written, changes nothing and passes.
  void CheckShared(const char* address, int bytes, int alignment, AccessKind kind, int thread,
                   const void* value = nullptr);

  // `site` lies in the fiber's frame, at a place that differs between the kernel's instructions.
  void Barrier(const void* site);
  // The operands of each lane; null for one that takes no part.
  using Warp = std::span<uint64_t* const>;
  // Waits for the lanes in `mask` that the block has. The last to arrive runs `instruction` for all.
  void JoinWarp(void (*instruction)(BlockRunner&, Warp), uint64_t* slots, uint32_t mask);

  // Parts the accesses of the warp's threads so far from their later ones, as a barrier does a block's.
  // A shuffle does so only for reads, whose values it has waited for.
  void OrderWarp(bool only_reads);

  // A copy may land at any time until it is awaited. Touching its bytes before then is a fault.
  struct Copy {
    char* to;
    const char* from;
    int bytes;
    int bytes_read;
  };
  void StartCopy(const Copy& copy);
  void CommitCopies() { fibers_[thread_].copies.emplace_back(); }
  void AwaitCopies(size_t pending);

 private:
  enum class State : uint8_t { kReady, kAtWarp, kAtBarrier, kDone };

  struct Fiber {
    State state = State::kReady;
    ptrdiff_t site = 0;                    // where it waits
    std::deque<std::vector<Copy>> copies;  // the last group is still open
  };

  // Who last touched a byte of shared memory, in which interval between barriers.
  struct Touch {
    static constexpr int16_t kNobody = -1;
    static constexpr int16_t kSeveral = -2;
    int16_t thread = kNobody;
    int16_t warp = kNobody;
    uint32_t order = 0;  // how often that warp had been ordered
  };
  struct History {
    uint32_t interval = 0;
    Touch writer;
    Touch reader;
    bool in_flight = false;
  };

  Touch TouchBy(int thread, bool reads) const;
  void Suspend(State state, const void* site);
  bool RunReadyFibers();
  void ReleaseBarrier();

  LaunchDescription launch_;
  Fibers& stacks_;
  AlignedBuffer shared_;
  std::vector<History> history_;
  std::vector<Fiber> fibers_;
  std::vector<uint64_t*> slots_;
  std::vector<int> order_;
  std::vector<uint32_t> arrived_;                // for each warp, the lanes that wait at a warp instruction
  std::vector<std::array<uint32_t, 2>> orders_;  // by warp: of writes, and of reads
  std::mt19937 random_;

  uint32_t interval_ = 0;
  int64_t block_ = 0;
  int thread_ = 0;
  std::string fault_;
};

}  // namespace hone::emulator
