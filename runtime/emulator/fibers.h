#pragma once

#include <csetjmp>
#include <cstddef>
#include <deque>

#include "runtime/aligned_buffer.h"

namespace hone::emulator {

// Stacks that take turns on one thread. A fiber may be abandoned wherever it has yielded, so what is on
// its stack must need no destructor.
class Fibers {
 public:
  static Fibers& OfThisThread();

  // Fibers 0 to count-1 will each run `body` from its start.
  void Restart(int count, void (*body)());
  // Runs a fiber until it yields or its body returns.
  void Resume(int fiber);

  // For the running fiber.
  void Yield();
  bool OnStack(const void* address) const {
    return static_cast<size_t>(PlaceOnStack(address)) < static_cast<size_t>(running_->stack.size());
  }
  // The same for every fiber that is at the same point of the same calls.
  ptrdiff_t PlaceOnStack(const void* address) const {
    return reinterpret_cast<intptr_t>(address) - reinterpret_cast<intptr_t>(running_->stack.data());
  }

 private:
  struct Fiber {
    AlignedBuffer stack;
    std::jmp_buf start{};
    std::jmp_buf paused{};
    bool begun = false;
  };

  static void Main();

  std::deque<Fiber> fibers_;
  Fiber* running_ = nullptr;
  std::jmp_buf caller_{};
  void (*body_)() = nullptr;
};

}  // namespace hone::emulator
