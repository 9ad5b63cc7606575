#include "runtime/emulator/block_runner.h"

#include <algorithm>
#include <numeric>

#include "runtime/gpu/gpu.h"
#include "search_spaces/arithmetic.h"
#include "search_spaces/gpu/block_plan.h"

namespace hone::emulator {
namespace {

thread_local BlockRunner* current = nullptr;

std::string_view Verb(AccessKind kind) { return kind == AccessKind::kRead ? "read" : "write"; }

bool Inside(std::span<const char> buffer, const char* address, int bytes) {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(buffer.data());
  return offset <= buffer.size() && offset + bytes <= buffer.size();
}

AccessKind KindOf(BlockRunner::Queue queue) {
  return queue == BlockRunner::Queue::kCopies ? AccessKind::kWrite : AccessKind::kRead;
}

void EndPhaseIfComplete(Signal& signal) {
  if (signal.pending != 0 || signal.bytes != 0) return;
  ++signal.phase;
  signal.pending = signal.arrivals;
  signal.landed.insert(signal.landed.end(), signal.landing.begin(), signal.landing.end());
  signal.landing.clear();
}

}  // namespace

BlockRunner::BlockRunner(const LaunchDescription& launch)
    : launch_(launch),
      stacks_(Fibers::OfThisThread()),
      shared_(launch.needs.shared_bytes, static_cast<int>(launch.needs.cluster_blocks), launch.threads),
      fibers_(launch.threads * launch.needs.cluster_blocks),
      slots_(fibers_.size()),
      order_(fibers_.size()),
      arrived_(CeilDiv(Count(fibers_), kWarpSize)),
      sluggish_(arrived_.size()),
      random_(launch.blocks) {
  std::iota(order_.begin(), order_.end(), 0);
}

BlockRunner& BlockRunner::Current() { return *current; }

void BlockRunner::Run(int first_block) {
  current = this;
  first_block_ = first_block;
  shared_.Reset();
  signals_.clear();
  running_.assign(launch_.needs.cluster_blocks, launch_.threads);
  for (Fiber& fiber : fibers_) {
    fiber.state = State::kReady;
    for (Groups& groups : fiber.queues) {
      groups.resize(1);
      groups[0].clear();
    }
  }
  stacks_.Restart(Count(fibers_), [] {
    current->launch_.function(current->launch_.parameters);
    const auto busy = [](const std::vector<std::span<const char>>& group) { return !group.empty(); };
    if (std::ranges::any_of(current->GroupsOf(Queue::kStores), busy))
      current->Fault("a bulk store is never awaited");
    current->fibers_[current->fiber_].state = State::kDone;
    --current->running_[current->rank()];
  });
  while (std::ranges::count(running_, 0) < Count(running_)) {
    shared_.PassBarrier();
    for (auto& [address, signal] : signals_) signal.reached = false;
    std::ranges::shuffle(order_, random_);
    std::generate(sluggish_.begin(), sluggish_.end(), [&] { return random_() % 3 == 0; });
    while (RunReadyFibers(/*sluggish=*/false) || RunReadyFibers(/*sluggish=*/true)) {
    }
    ReleaseBarrier();
  }
  if (std::ranges::any_of(signals_, [](const auto& entry) { return entry.second.reached; }))
    throw DeviceFault(
        fmt::format("emulator: block {}: an arrival may reach a block that is not running", first_block_));
}

bool BlockRunner::RunReadyFibers(bool sluggish) {
  bool ran = false;
  for (const int number : order_) {
    const Fiber& fiber = fibers_[number];
    const bool ready = fiber.state == State::kReady ||
                       (fiber.state == State::kAtSignal && fiber.signal->phase % 2 != fiber.parity);
    if (!ready || sluggish_[number / kWarpSize] != sluggish) continue;
    ran = true;
    stacks_.Resume(fiber_ = number);
    if (!fault_.empty())
      throw DeviceFault(fmt::format("emulator: thread {} of block {}: {}", thread(), block(), fault_));
  }
  return ran;
}

// Nothing can run. Either all are done, or all wait at one barrier.
void BlockRunner::ReleaseBarrier() {
  const auto stuck = std::ranges::find(fibers_, State::kAtSignal, &Fiber::state);
  const auto stray = stuck != fibers_.end() ? stuck : std::ranges::find_if(fibers_, [&](const Fiber& fiber) {
    return fiber.state == State::kAtWarp || fiber.state != fibers_[0].state ||
           (fiber.state == State::kAtBarrier && fiber.site != fibers_[0].site);
  });
  if (stray != fibers_.end()) {
    fiber_ = static_cast<int>(stray - fibers_.begin());
    throw DeviceFault(
        stray == stuck
            ? fmt::format("emulator: block {}: a deadlock: thread {} awaits a phase that never ends", block(),
                          thread())
            : fmt::format("emulator: block {}: a divergent {}: thread {} does not wait where the others do",
                          block(), stray->state == State::kAtWarp ? "warp instruction" : "barrier",
                          thread()));
  }
  for (Fiber& fiber : fibers_) {
    if (fiber.state == State::kAtBarrier) fiber.state = State::kReady;
  }
}

void BlockRunner::Suspend(State state, const void* site) {
  Fiber& fiber = fibers_[fiber_];
  fiber.state = state;
  fiber.site = stacks_.PlaceOnStack(site);
  stacks_.Yield();
}

void BlockRunner::Fault(std::string_view problem) {
  fault_ = problem;
  stacks_.Yield();
  std::abort();
}

void BlockRunner::Barrier(const void* site, bool whole_cluster) {
  if (!whole_cluster && running_.size() > 1) Fault("the emulator has only cluster barriers in a cluster");
  Suspend(State::kAtBarrier, site);
}

void BlockRunner::JoinWarp(void (*instruction)(BlockRunner&, Warp, const char*), uint64_t* slots,
                           const char* text) {
  const int first = fiber_ / kWarpSize * kWarpSize;
  if (first + kWarpSize > Count(fibers_)) Fault("a warp instruction in a partial warp");
  slots_[fiber_] = slots;
  if (++arrived_[first / kWarpSize] < kWarpSize) return Suspend(State::kAtWarp, slots);
  arrived_[first / kWarpSize] = 0;
  const ptrdiff_t site = fibers_[fiber_].site = stacks_.PlaceOnStack(slots);
  const std::span<Fiber> warp = std::span(fibers_).subspan(first, kWarpSize);
  if (std::ranges::count(warp, site, &Fiber::site) < kWarpSize) Fault("a divergent warp instruction");
  instruction(*this, std::span(slots_).subspan(first, kWarpSize), text);
  for (Fiber& fiber : warp) fiber.state = State::kReady;
}

char* BlockRunner::SharedAt(uint64_t address, int rank) {
  if (rank < 0 || rank >= Count(running_) || running_[rank] == 0)
    Fault("an access to a block that is not running");
  return shared_.Base(rank) + address % SharedBanks::kWindowBytes;
}

void BlockRunner::CheckGlobal(const char* address, int bytes, int alignment, AccessKind kind) {
  const bool inside = std::ranges::any_of(
      launch_.buffers, [&](std::span<const char> buffer) { return Inside(buffer, address, bytes); });
  const bool aligned = reinterpret_cast<uintptr_t>(address) % alignment == 0;
  if (inside && aligned) return;
  fault_ = fmt::format("{} {} of {} bytes of global memory", inside ? "a misaligned" : "an out-of-bounds",
                       Verb(kind), bytes);
  Fault(fault_);
}

void BlockRunner::Report(const char* problem, std::span<const char> bytes, AccessKind kind) {
  if (problem == nullptr) return;
  fault_ = fmt::format("{} {} of {} bytes at offset {} of shared memory", problem, Verb(kind), bytes.size(),
                       (bytes.data() - shared_.Base(0)) % SharedBanks::kWindowBytes);
  Fault(fault_);
}

void BlockRunner::CheckShared(const char* address, int bytes, int alignment, AccessKind kind, int lane) {
  const int thread = lane < 0 ? fiber_ : fiber_ / kWarpSize * kWarpSize + lane;
  Report(shared_.Access(address, bytes, alignment, kind, thread), {address, static_cast<size_t>(bytes)},
         kind);
}

BlockRunner::Groups& BlockRunner::GroupsOf(Queue queue) {
  return fibers_[queue == Queue::kProducts ? fiber_ / kWarpSize * kWarpSize : fiber_]
      .queues[static_cast<size_t>(queue)];
}

void BlockRunner::Start(Queue queue, std::span<const char> bytes) {
  Report(shared_.Begin(bytes, KindOf(queue)), bytes, KindOf(queue));
  GroupsOf(queue).back().push_back(bytes);
}

void BlockRunner::Await(Queue queue, size_t pending) {
  for (Groups& groups = GroupsOf(queue); groups.size() > pending + 1; groups.pop_front()) {
    for (const std::span<const char> bytes : groups.front()) shared_.End(bytes, KindOf(queue), fiber_);
  }
}

Signal& BlockRunner::SignalAt(const char* address) {
  const auto found = signals_.find(address);
  if (found == signals_.end()) Fault("an mbarrier is used before it is initialised");
  return found->second;
}

void BlockRunner::InitializeSignal(const char* address, int arrivals) {
  CheckShared(address, sizeof(uint64_t), sizeof(uint64_t), AccessKind::kWrite);
  signals_[address] = {arrivals, arrivals};
}

void BlockRunner::Arrive(const char* address, int64_t announced_bytes) {
  Signal& signal = SignalAt(address);
  if (--signal.pending < 0) Fault("too many arrivals on an mbarrier");
  signal.bytes += announced_bytes;
  signal.reached |= address != SharedAt(reinterpret_cast<uintptr_t>(address), rank());
  EndPhaseIfComplete(signal);
  // Whoever was waiting may run before this thread goes on.
  Suspend(State::kReady, &address);
}

void BlockRunner::Land(const char* signal, std::span<const char> bytes) {
  Report(shared_.Begin(bytes, AccessKind::kWrite), bytes, AccessKind::kWrite);
  Signal& counter = SignalAt(signal);
  counter.landing.push_back(bytes);
  counter.bytes -= std::ssize(bytes);
  EndPhaseIfComplete(counter);
}

void BlockRunner::AwaitSignal(const char* address, int parity) {
  Signal& signal = SignalAt(address);
  fibers_[fiber_].signal = &signal;
  fibers_[fiber_].parity = parity;
  if (signal.phase % 2 == parity) Suspend(State::kAtSignal, &address);
  for (const std::span<const char> bytes : signal.landed) shared_.End(bytes, AccessKind::kWrite);
  signal.landed.clear();
  signal.reached = false;
}

}  // namespace hone::emulator
