#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/core/parallel_for.h"

namespace hone {

// Task i goes to the same thread on every launch, so its data stays in that core's cache. Workers spin
// for a millisecond after a task and then sleep. The caller takes back any task that its worker has not
// begun, so a launch never waits for a thread to wake.
class ThreadPool {
 public:
  ThreadPool();
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  // Thread-safe. While one launch has the workers, another runs all its tasks on its caller's thread.
  void Run(Task* task, void* closure, int64_t count);

 private:
  class Worker;

  void Grow(int64_t workers);

  std::atomic<bool> busy_ = false;
  bool can_grow_ = true;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace hone
