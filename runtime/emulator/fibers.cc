// makecontext puts a fiber on its stack, once. Switching is by _longjmp, since swapcontext makes a system
// call each time. The fortified _longjmp refuses to change stacks.
#undef _FORTIFY_SOURCE

#include "runtime/emulator/fibers.h"

#include <ucontext.h>

#include <utility>

namespace hone::emulator {
namespace {

// Only the pages that a fiber touches take memory.
constexpr int64_t kStackBytes = 512 << 10;

}  // namespace

Fibers& Fibers::OfThisThread() {
  thread_local Fibers fibers;
  return fibers;
}

void Fibers::Main() {
  if (_setjmp(OfThisThread().running_->start) != 0) OfThisThread().body_();
  _longjmp(OfThisThread().caller_, 1);
}

void Fibers::Restart(int count, void (*body)()) {
  body_ = body;
  while (std::ssize(fibers_) < count) {
    running_ = &fibers_.emplace_back(Fiber{AlignedBuffer(kStackBytes, AlignedBuffer::Pages::kSmall)});
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {.ss_sp = running_->stack.data(), .ss_size = kStackBytes};
    context.uc_link = nullptr;
    makecontext(&context, Main, 0);
    if (_setjmp(caller_) == 0) setcontext(&context);
  }
  for (int i = 0; i < count; ++i) fibers_[i].begun = false;
}

void Fibers::Resume(int fiber) {
  running_ = &fibers_[fiber];
  if (_setjmp(caller_) == 0)
    _longjmp(std::exchange(running_->begun, true) ? running_->paused : running_->start, 1);
}

void Fibers::Yield() {
  if (_setjmp(running_->paused) == 0) _longjmp(caller_, 1);
}

}  // namespace hone::emulator
