#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <string>

#include "results/files.h"

namespace hone {

// A fork of this process, for code that may leave anything behind: threads, handlers, timers, a changed
// library. It answers requests, and between them it is stopped, with every thread and process that it has
// started. Destroying it kills them all. It is for the main thread, while no other is busy.
class SeparateProcess {
 public:
  using Notify = std::function<void()>;
  using Serve = std::function<std::string(const std::string& request, const Notify& notify)>;

  // `running` has its process id during each call, and otherwise 0. Throws Error.
  SeparateProcess(const Serve& serve, std::atomic<pid_t>& running);
  SeparateProcess(const SeparateProcess&) = delete;
  SeparateProcess& operator=(const SeparateProcess&) = delete;
  ~SeparateProcess();

  // What `serve` returns there, or the Error or jit::UndefinedSymbol that it throws. `notified` is called
  // here for each of its notices. If it dies, this process dies in the same way, as if the code had run here.
  std::string Call(const std::string& request, const Notify& notified = [] {});

 private:
  // Returns once it has stopped.
  void AwaitStopOrShareDeath() const;

  std::atomic<pid_t>& running_;
  FileDescriptor socket_;
  pid_t pid_ = 0;
};

}  // namespace hone
