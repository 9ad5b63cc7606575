#include "runtime/core/parallel_for.h"

#include <pthread.h>

#include <atomic>
#include <memory>

#include "runtime/core/thread_pool.h"

namespace hone {
namespace {

struct Replacement {
  Launcher* launcher;
  void* context;
  const Replacement* earlier;  // never freed, since a launch may still be reading it
};

std::atomic<const Replacement*> replacement = nullptr;

// Never destroyed: kernels may run while the process exits.
std::atomic<ThreadPool*> pool = nullptr;

// The child of a fork has none of the pool's threads, and may have caught it in a launch, so it makes
// another.
[[maybe_unused]] const int follows_forks = pthread_atfork(nullptr, nullptr, [] { pool = nullptr; });

// A static local would be made under a lock, which a fork could leave held.
ThreadPool& SharedPool() {
  ThreadPool* current = pool.load(std::memory_order_acquire);
  if (current != nullptr) return *current;
  auto made = std::make_unique<ThreadPool>();
  return pool.compare_exchange_strong(current, made.get()) ? *made.release() : *current;
}

}  // namespace

void SetLauncher(Launcher* launcher, void* context) {
  auto* latest = new Replacement{launcher, context, replacement.load()};
  while (!replacement.compare_exchange_weak(latest->earlier, latest)) {
  }
}

void ParallelFor(Task* task, void* closure, int64_t count) {
  const Replacement* chosen = replacement.load(std::memory_order_acquire);
  if (chosen != nullptr && chosen->launcher != nullptr)
    return chosen->launcher(chosen->context, task, closure, count);
  SharedPool().Run(task, closure, count);
}

}  // namespace hone
