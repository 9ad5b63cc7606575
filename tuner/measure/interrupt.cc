#include "tuner/measure/interrupt.h"

#include <atomic>
#include <csignal>

#include "tuner/measure/clock.h"

namespace hone {
namespace {

// Schedulers and `timeout` often signal a process and then its whole group.
constexpr double kSameRequestSeconds = 0.2;

std::atomic<double> interrupted_at = INFINITY;

void Note(int signal) {
  if (!Interrupted()) interrupted_at = Now();
  if (Now() - interrupted_at < kSameRequestSeconds) return;
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void CatchInterrupts() {
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, Note);
}

double InterruptedAt() { return interrupted_at; }

}  // namespace hone
