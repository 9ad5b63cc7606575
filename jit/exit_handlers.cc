#include "jit/exit_handlers.h"

#include "jit/float_mode.h"

namespace hone::jit {

int ExitHandlers::Register(void (*function)(void*), void* argument, ExitHandlers* const* handle) {
  ExitHandlers* owner = handle != nullptr ? *handle : nullptr;
  // The child of a fork runs none, and its lock may be held by a thread that it lacks.
  if (owner == nullptr || owner->process_ != getpid()) return 0;
  const std::scoped_lock lock(owner->mutex_);
  owner->handlers_.push_back({function, argument});
  return 0;
}

void ExitHandlers::Run() {
  if (process_ != getpid()) return;
  const FloatModeGuard float_mode;
  // A handler may register another.
  std::unique_lock lock(mutex_);
  while (!handlers_.empty()) {
    const Handler handler = handlers_.back();
    handlers_.pop_back();
    lock.unlock();
    handler.function(handler.argument);
    lock.lock();
  }
}

}  // namespace hone::jit
