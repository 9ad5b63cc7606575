#include "runtime/core/thread_pool.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <thread>

#include "runtime/core/affinity.h"

namespace hone {
namespace {

constexpr auto kSpinTime = std::chrono::milliseconds(1);
constexpr int kSpinsBetweenChecks = 256;

void Relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

}  // namespace

// Everything that a launch touches is on one cache line.
class alignas(128) ThreadPool::Worker {
 public:
  explicit Worker(int64_t index) : index_(index), caller_cpu_(sched_getcpu()), thread_([this] { Serve(); }) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    Announce(kStopping);
    thread_.join();
  }

  void Offer(Task* task, void* closure) {
    task_ = task;
    closure_ = closure;
    Announce(kOffered);
  }

  void RunIfUnclaimed() {
    uint32_t expected = kOffered;
    if (state_.load(std::memory_order_relaxed) != kOffered ||
        !state_.compare_exchange_strong(expected, kRunning))
      return;
    task_(closure_, index_);
    state_.store(kIdle, std::memory_order_release);
  }

  void Wait() const {
    for (int spins = 1; state_.load(std::memory_order_acquire) == kRunning; ++spins) {
      Relax();
      if (spins % kSpinsBetweenChecks == 0) std::this_thread::yield();
    }
  }

 private:
  enum State : uint8_t { kIdle, kAsleep, kOffered, kRunning, kStopping };

  void Announce(State state) {
    caller_cpu_.store(sched_getcpu(), std::memory_order_relaxed);
    if (state_.exchange(state) != kAsleep) return;
    syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
    std::this_thread::yield();
  }

  // A thread that wakes another often gets it queued behind itself, and a caller can be moved onto a worker's
  // CPU. Moving off that CPU at once saves the milliseconds that the scheduler takes to notice.
  void LeaveCallersCpu() const { LeaveCpu(caller_cpu_.load(std::memory_order_relaxed)); }

  // Returns once there is something to do.
  State AwaitWork() {
    std::chrono::steady_clock::time_point give_up;
    for (int spins = 1;; ++spins) {
      uint32_t state = state_.load(std::memory_order_acquire);
      if (state == kOffered || state == kStopping) return static_cast<State>(state);
      Relax();
      if (spins % kSpinsBetweenChecks != 0) continue;
      LeaveCallersCpu();
      const auto now = std::chrono::steady_clock::now();
      if (spins == kSpinsBetweenChecks) give_up = now + kSpinTime;
      if (now < give_up || state != kIdle || !state_.compare_exchange_strong(state, kAsleep)) continue;
      while (state_.load() == kAsleep)
        syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, kAsleep, nullptr, nullptr, 0);
      LeaveCallersCpu();
      spins = 0;
    }
  }

  void Serve() {
    // The host program's handlers run on its own threads. Faults stay with the thread that makes them.
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
    LeaveCallersCpu();
    while (AwaitWork() != kStopping) RunIfUnclaimed();
  }

  std::atomic<uint32_t> state_ = kIdle;
  Task* task_ = nullptr;
  void* closure_ = nullptr;
  int64_t index_;
  std::atomic<int> caller_cpu_;
  std::thread thread_;
};

ThreadPool::ThreadPool() = default;
ThreadPool::~ThreadPool() = default;

void ThreadPool::Grow(int64_t workers) {
  try {
    const std::vector<int> cpus = AllowedCpus();
    // Workers on the caller's only CPU would just take turns with it.
    can_grow_ = cpus.size() > 1;
    if (!can_grow_) return;
    // The caller may be pinned.
    RunOn(cpus, [&] {
      while (std::ssize(workers_) < workers)
        workers_.push_back(std::make_unique<Worker>(std::ssize(workers_) + 1));
    });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the caller runs what has no thread.
  }
}

void ThreadPool::Run(Task* task, void* closure, int64_t count) {
  if (count < 2 || busy_.exchange(true, std::memory_order_acquire)) {
    for (int64_t index = 0; index < count; ++index) task(closure, index);
    return;
  }
  if (can_grow_ && std::ssize(workers_) < count - 1) Grow(count - 1);
  const int64_t helpers = std::min(count - 1, std::ssize(workers_));
  for (int64_t i = 0; i < helpers; ++i) workers_[i]->Offer(task, closure);
  task(closure, 0);
  for (int64_t index = helpers + 1; index < count; ++index) task(closure, index);
  for (int64_t i = 0; i < helpers; ++i) workers_[i]->RunIfUnclaimed();
  for (int64_t i = 0; i < helpers; ++i) workers_[i]->Wait();
  busy_.store(false, std::memory_order_release);
}

}  // namespace hone
