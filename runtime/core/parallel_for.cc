#include "runtime/core/parallel_for.h"

#include <atomic>

#include "runtime/core/thread_pool.h"

namespace hone {
namespace {

struct Replacement {
  Launcher* launcher;
  void* context;
  const Replacement* earlier;  // never freed, since a launch may still be reading it
};

std::atomic<const Replacement*> replacement = nullptr;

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
  // Never destroyed: kernels may run while the process exits.
  static auto* const pool = new ThreadPool;
  pool->Run(task, closure, count);
}

}  // namespace hone
