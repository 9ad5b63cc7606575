#include "runtime/api/fork_hold.h"

#include <pthread.h>

namespace hone {
namespace {

// Holds are its readers, and a fork is its writer. A waiting fork goes before new holds, or threads that
// compile without pause would keep it waiting for ever.
constexpr pthread_rwlock_t kUnlocked = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_rwlock_t lock = kUnlocked;

// A thread that forks under a hold of its own, as a linked library's constructor might, cannot wait for it.
thread_local int own_holds = 0;

void BeforeFork() {
  if (own_holds == 0) pthread_rwlock_wrlock(&lock);
}

void InParent() {
  if (own_holds == 0) pthread_rwlock_unlock(&lock);
}

// The lock may record waiters, which the child does not have.
void InChild() {
  lock = kUnlocked;
  if (own_holds > 0) pthread_rwlock_rdlock(&lock);
}

[[maybe_unused]] const int follows_forks = pthread_atfork(BeforeFork, InParent, InChild);

}  // namespace

ForkHold::ForkHold() {
  if (own_holds++ == 0) pthread_rwlock_rdlock(&lock);
}

ForkHold::~ForkHold() {
  if (--own_holds == 0) pthread_rwlock_unlock(&lock);
}

}  // namespace hone
