#pragma once

#include <unistd.h>

#include <mutex>
#include <vector>

namespace hone::jit {

// The static destructors and atexit handlers that one object registers. The C library would run them as the
// process exits, when the object's code may be gone, or another thread may be running it.
class ExitHandlers {
 public:
  // The variable whose address an object passes to __cxa_atexit. It must be set to point to the object's
  // ExitHandlers.
  static constexpr const char* kHandleName = "__dso_handle";

  // Stands in for __cxa_atexit.
  static int Register(void (*function)(void*), void* argument, ExitHandlers* const* handle);

  // Runs them, the latest first. In the child of a fork it runs none, since the threads that they would wait
  // for are not there.
  void Run();

 private:
  struct Handler {
    void (*function)(void*);
    void* argument;
  };

  pid_t process_ = getpid();
  std::mutex mutex_;
  std::vector<Handler> handlers_;
};

}  // namespace hone::jit
