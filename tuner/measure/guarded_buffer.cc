#include "tuner/measure/guarded_buffer.h"

#include <sys/mman.h>

#include "results/files.h"
#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

// Address space is free, and an overrun by whole rows lands far from the buffer.
constexpr int64_t kGuardBytes = 16 << 20;

}  // namespace

void Unmap::operator()(void* memory) const { munmap(memory, bytes); }

GuardedBuffer::GuardedBuffer(int64_t capacity) : capacity_(RoundUp(capacity, sysconf(_SC_PAGESIZE))) {
  const size_t bytes = capacity_ + 2 * kGuardBytes;
  void* memory = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CheckSystem(memory == MAP_FAILED ? -1 : 0, "reserve a guarded buffer");
  mapping_ = {static_cast<char*>(memory), Unmap{bytes}};
  CheckSystem(mprotect(Against(End::kLow, 0), capacity_, PROT_READ | PROT_WRITE),
              "allocate a guarded buffer");
  madvise(Against(End::kLow, 0), capacity_, MADV_HUGEPAGE);
}

char* GuardedBuffer::Against(End end, int64_t bytes) const {
  return mapping_.get() + kGuardBytes + (end == End::kLow ? 0 : capacity_ - bytes);
}

void GuardedBuffer::Freeze() {
  CheckSystem(mprotect(Against(End::kLow, 0), capacity_, PROT_READ), "protect an input");
}

}  // namespace hone
