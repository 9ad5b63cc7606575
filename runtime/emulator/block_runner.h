#pragma once

#include <array>
#include <deque>
#include <map>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "codegen/abi.h"
#include "runtime/emulator/fibers.h"
#include "runtime/emulator/shared_banks.h"

namespace hone::emulator {

using ThreadFunction = void(void** parameters);

struct LaunchDescription {
  ThreadFunction* function = nullptr;
  void** parameters = nullptr;
  int blocks = 0;
  int threads = 0;
  GpuKernelNeeds needs;
  std::span<const std::span<const char>> buffers;
};

// An mbarrier.
struct Signal {
  int arrivals = 0;
  int pending = 0;
  int64_t bytes = 0;  // announced, less landed
  int phase = 0;
  bool reached = false;  // by another block, since it was last awaited or a barrier passed
  std::vector<std::span<const char>> landing;  // copies of this phase
  std::vector<std::span<const char>> landed;   // and of ended ones that no thread has awaited
};

// Runs a launch's blocks, a cluster at a time. Each thread is a fiber that runs until it must wait. Their
// order is drawn anew at every barrier, with some warps that run only while no other can.
class BlockRunner {
 public:
  explicit BlockRunner(const LaunchDescription& launch);

  // Throws DeviceFault.
  void Run(int first_block);

  // The rest is for the running fiber.
  static BlockRunner& Current();
  const LaunchDescription& launch() const { return launch_; }
  int rank() const { return fiber_ / launch_.threads; }
  int block() const { return first_block_ + rank(); }
  int thread() const { return fiber_ % launch_.threads; }
  char* shared_base() const { return shared_.Base(rank()); }
  // A 32-bit shared address, in a block of the cluster that is still running.
  char* SharedAt(uint64_t address, int rank);

  // Abandons the block.
  [[noreturn]] void Fault(std::string_view problem);

  void CheckGlobal(const char* address, int bytes, int alignment, AccessKind kind);
  // For the warp's thread `lane`, or by default the running one.
  void CheckShared(const char* address, int bytes, int alignment, AccessKind kind, int lane = -1);
  void PublishShared() { shared_.Publish(fiber_); }

  // `site` lies in the fiber's frame, at a place that differs between the kernel's instructions.
  void Barrier(const void* site, bool whole_cluster);
  // The operands of each lane.
  using Warp = std::span<uint64_t* const>;
  // Waits for the warp. The last to arrive runs `instruction` for all.
  void JoinWarp(void (*instruction)(BlockRunner&, Warp, const char* text), uint64_t* slots, const char* text);

  // A thread's asynchronous accesses to shared memory are in flight until their group is awaited. A warp's
  // products are in the groups of its first thread.
  enum class Queue : uint8_t { kCopies, kStores, kProducts };
  void Start(Queue queue, std::span<const char> bytes);
  void Commit(Queue queue) { GroupsOf(queue).emplace_back(); }
  void Await(Queue queue, size_t pending);

  void InitializeSignal(const char* address, int arrivals);
  void Arrive(const char* address, int64_t announced_bytes);
  // A bulk copy is in flight until a thread has awaited the phase that counted it.
  void Land(const char* signal, std::span<const char> bytes);
  void AwaitSignal(const char* address, int parity);

 private:
  enum class State : uint8_t { kReady, kAtWarp, kAtBarrier, kAtSignal, kDone };
  using Groups = std::deque<std::vector<std::span<const char>>>;  // the last is still open

  struct Fiber {
    State state = State::kReady;
    ptrdiff_t site = 0;  // where it waits
    const Signal* signal = nullptr;
    int parity = 0;
    std::array<Groups, 3> queues;
  };

  void Suspend(State state, const void* site);
  bool RunReadyFibers(bool sluggish);
  void ReleaseBarrier();
  void Report(const char* problem, std::span<const char> bytes, AccessKind kind);
  Groups& GroupsOf(Queue queue);
  Signal& SignalAt(const char* address);

  LaunchDescription launch_;
  Fibers& stacks_;
  SharedBanks shared_;
  std::map<const char*, Signal> signals_;
  std::vector<Fiber> fibers_;
  std::vector<uint64_t*> slots_;
  std::vector<int> order_;
  std::vector<int> arrived_;    // for each warp, how many of its threads wait at a warp instruction
  std::vector<bool> sluggish_;  // for each warp
  std::vector<int> running_;    // for each block, its threads that have not ended
  std::mt19937 random_;

  int first_block_ = 0;
  int fiber_ = 0;
  std::string fault_;
};

}  // namespace hone::emulator
