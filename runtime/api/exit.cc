#include "runtime/api/exit.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>

// The compiler registers every static object's destructor through this function. exports.map keeps this
// definition to the library, where it takes the place of the C library's. atexit() ends here too.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" int __cxa_atexit(void (* /*destroy*/)(void*), void* /*object*/, void* /*library*/) noexcept {
  return 0;
}

namespace hone {
namespace {

using Clock = std::chrono::steady_clock;

// Several times what clang takes over a file that includes Eigen.
constexpr auto kLongestWait = std::chrono::seconds(10);
constexpr auto kPollInterval = std::chrono::milliseconds(1);
constexpr Clock::time_point kNotExiting;

std::atomic<int> holds = 0;
std::atomic<Clock::time_point> waits_end = kNotExiting;
thread_local int own_holds = 0;
thread_local bool is_exiting_thread = false;

void BeginExit() {
  if (waits_end.load() != kNotExiting) return;
  is_exiting_thread = true;
  waits_end = Clock::now() + kLongestWait;
  while (holds > own_holds && Clock::now() < waits_end.load()) std::this_thread::sleep_for(kPollInterval);
}

// Exit destroys its own thread's locals before any static object, even one that is yet to be made. The main
// thread's are destroyed at no other time.
bool WatchMainThread() {
  struct Watcher {
    ~Watcher() { BeginExit(); }
  };
  if (gettid() != getpid()) return false;
  thread_local const Watcher watcher;
  return true;
}

[[maybe_unused]] const bool watches_main_thread = WatchMainThread();
[[maybe_unused]] const int follows_forks = pthread_atfork(nullptr, nullptr, [] { holds = own_holds; });

}  // namespace

ExitHold::ExitHold() {
  ++own_holds;
  ++holds;
  if (waits_end.load() == kNotExiting || is_exiting_thread) return;
  --holds;
  std::this_thread::sleep_until(waits_end.load());
  ++holds;
}

// Exit handlers run latest first.
void ExitHold::CoverNewStatics() {
  on_exit([](int /*status*/, void* /*unused*/) { BeginExit(); }, nullptr);
}

ExitHold::~ExitHold() {
  CoverNewStatics();
  --holds;
  --own_holds;
}

}  // namespace hone
