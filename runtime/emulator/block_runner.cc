#include "runtime/emulator/block_runner.h"

#include <algorithm>

#include <cstring>
#include <numeric>

#include "runtime/gpu/gpu.h"
#include "search_spaces/gpu/block_plan.h"

namespace hone::emulator {
namespace {

constexpr int kGarbage = 0xFF;

thread_local BlockRunner* current = nullptr;

std::string_view Verb(AccessKind kind) { return kind == AccessKind::kRead ? "read" : "write"; }

bool Inside(std::span<const char> buffer, const char* address, int bytes) {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(buffer.data());
  return offset <= buffer.size() && offset + bytes <= buffer.size();
}

}  // namespace

BlockRunner::BlockRunner(const LaunchDescription& launch)
    : launch_(launch),
      stacks_(Fibers::OfThisThread()),
      shared_(launch.shared_bytes),
      history_(launch.shared_bytes),
      fibers_(launch.threads),
      slots_(launch.threads),
      order_(launch.threads),
      arrived_(launch.threads / kWarpSize + 1),
      orders_(launch.threads / kWarpSize + 2),
      random_(launch.shape.blocks[0]) {
  std::iota(order_.begin(), order_.end(), 0);
}

BlockRunner& BlockRunner::Current() { return *current; }

void BlockRunner::Run(int64_t block) {
  current = this;
  block_ = block;
  std::memset(shared_.data(), kGarbage, shared_.size());
  std::ranges::fill(history_, History());
  for (Fiber& fiber : fibers_) {
    fiber.state = State::kReady;
    fiber.copies.resize(1);
    fiber.copies[0].clear();
  }
  stacks_.Restart(launch_.threads, [] {
    current->launch_.function(current->launch_.parameters);
    current->fibers_[current->thread_].state = State::kDone;
  });
  while (std::ranges::count(fibers_, State::kDone, &Fiber::state) < launch_.threads) {
    ++interval_;
    std::ranges::shuffle(order_, random_);
    while (RunReadyFibers()) {
    }
    ReleaseBarrier();
  }
}

bool BlockRunner::RunReadyFibers() {
  bool ran = false;
  for (const int thread : order_) {
    if (fibers_[thread].state != State::kReady) continue;
    ran = true;
    stacks_.Resume(thread_ = thread);
    if (!fault_.empty())
      throw DeviceFault(fmt::format("emulator: thread {} of block {}: {}", thread_, block_, fault_));
  }
  return ran;
}

// Nothing can run. All that are not done must wait at one barrier.
void BlockRunner::ReleaseBarrier() {
  const auto first = std::ranges::find(fibers_, State::kAtBarrier, &Fiber::state);
  const auto stray = std::ranges::find_if(fibers_, [&](const Fiber& fiber) {
    return fiber.state == State::kAtWarp || (fiber.state == State::kAtBarrier && fiber.site != first->site);
  });
  if (stray != fibers_.end()) {
    throw DeviceFault(fmt::format(
        "emulator: block {}: a divergent {}: thread {} does not wait where the others do", block_,
        stray->state == State::kAtWarp ? "warp instruction" : "barrier", stray - fibers_.begin()));
  }
  for (Fiber& fiber : fibers_) {
    if (fiber.state == State::kAtBarrier) fiber.state = State::kReady;
  }
}

void BlockRunner::Suspend(State state, const void* site) {
  Fiber& fiber = fibers_[thread_];
  fiber.state = state;
  fiber.site = stacks_.PlaceOnStack(site);
  stacks_.Yield();
}

void BlockRunner::Fault(std::string_view problem) {
  fault_ = problem;
  stacks_.Yield();
  std::abort();
}

void BlockRunner::Barrier(const void* site) { Suspend(State::kAtBarrier, site); }

void BlockRunner::JoinWarp(void (*instruction)(BlockRunner&, Warp), uint64_t* slots, uint32_t mask) {
  const int first = thread_ / kWarpSize * kWarpSize;
  mask &= ~0U >> std::max(first + kWarpSize - launch_.threads, 0);
  if ((mask >> (thread_ - first) & 1) == 0) Fault("a warp instruction whose mask lacks the thread");
  slots_[thread_] = slots;
  uint32_t& arrived = arrived_[first / kWarpSize];
  arrived |= 1U << (thread_ - first);
  if ((arrived & mask) != mask) return Suspend(State::kAtWarp, slots);
  arrived &= ~mask;
  const ptrdiff_t site = fibers_[thread_].site = stacks_.PlaceOnStack(slots);
  std::array<uint64_t*, kWarpSize> warp{};
  for (int lane = 0; lane < kWarpSize; ++lane) {
    if ((mask >> lane & 1) == 0) continue;
    if (fibers_[first + lane].site != site) Fault("a divergent warp instruction");
    fibers_[first + lane].state = State::kReady;
    warp[lane] = slots_[first + lane];
  }
  instruction(*this, warp);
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

void BlockRunner::CheckShared(const char* address, int bytes, int alignment, AccessKind kind, int thread,
                              const void* value) {
  const ptrdiff_t offset = address - shared_.data();
  const auto fault = [&](std::string_view problem) {
    fault_ =
        fmt::format("{} {} of {} bytes at offset {} of shared memory", problem, Verb(kind), bytes, offset);
    Fault(fault_);
  };
  if (!Inside({shared_.data(), history_.size()}, address, bytes)) fault("an out-of-bounds");
  if (offset % alignment != 0) fault("a misaligned");
  // Atomics conflict with plain accesses, and not with each other.
  const int toucher = kind == AccessKind::kAtomic ? launch_.threads + kWarpSize : thread;
  const Touch writer = TouchBy(toucher, /*reads=*/false);
  const Touch reader = TouchBy(toucher, /*reads=*/true);
  const auto races = [](const Touch& earlier, const Touch& now) {
    return earlier.thread != Touch::kNobody && earlier.thread != now.thread &&
           (earlier.warp != now.warp || earlier.order == now.order);
  };
  const bool repeats = value != nullptr && std::memcmp(address, value, bytes) == 0;
  for (History& byte : std::span(history_).subspan(offset, bytes)) {
    if (byte.in_flight) fault("a copy is not awaited before a");
    if (byte.interval != interval_) byte = {interval_};
    if (repeats && byte.writer.thread != Touch::kNobody) continue;
    if (races(byte.writer, writer) || (kind != AccessKind::kRead && races(byte.reader, reader)))
      fault("a race: no barrier parts another thread's access from this");
    if (kind != AccessKind::kRead) {
      byte.writer = writer;
    } else if (races(byte.reader, reader)) {
      byte.reader = {Touch::kSeveral, byte.reader.warp == reader.warp ? reader.warp : Touch::kSeveral,
                     reader.order};
    } else {
      byte.reader = reader;
    }
  }
}

BlockRunner::Touch BlockRunner::TouchBy(int thread, bool reads) const {
  return {static_cast<int16_t>(thread), static_cast<int16_t>(thread / kWarpSize),
          orders_[thread / kWarpSize][reads ? 1 : 0]};
}

void BlockRunner::OrderWarp(bool only_reads) {
  auto& [writes, reads] = orders_[thread_ / kWarpSize];
  writes += only_reads ? 0 : 1;
  ++reads;
}

bool BlockRunner::IsShared(const char* address) const {
  return !history_.empty() && Inside({shared_.data(), history_.size()}, address, 0);
}

void BlockRunner::StartCopy(const Copy& copy) {
  CheckShared(copy.to, copy.bytes, copy.bytes, AccessKind::kWrite, thread_);
  CheckGlobal(copy.from, copy.bytes_read, copy.bytes, AccessKind::kRead);
  for (History& byte : std::span(history_).subspan(copy.to - shared_.data(), copy.bytes))
    byte.in_flight = true;
  fibers_[thread_].copies.back().push_back(copy);
}

void BlockRunner::AwaitCopies(size_t pending) {
  for (auto& groups = fibers_[thread_].copies; groups.size() > pending + 1; groups.pop_front()) {
    for (const Copy& copy : groups.front()) {
      for (History& byte : std::span(history_).subspan(copy.to - shared_.data(), copy.bytes))
        byte = {interval_, TouchBy(thread_, /*reads=*/false)};
      std::memset(copy.to, 0, copy.bytes);
      std::memcpy(copy.to, copy.from, copy.bytes_read);
    }
  }
}

}  // namespace hone::emulator
