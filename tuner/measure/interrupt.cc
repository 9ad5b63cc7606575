#include "tuner/measure/interrupt.h"

#include <atomic>
#include <csignal>

#include "tuner/measure/clock.h"

namespace hone {
namespace {

// `timeout` signals a process and then its whole group.
constexpr double kSameRequestSeconds = 0.2;

std::atomic<double> interrupted_at = INFINITY;
std::atomic<bool> terminated = false;

void Note(int signal) {
  if (!Interrupted()) {
    terminated = signal == SIGTERM;
    interrupted_at = Now();
  }
  if (signal == SIGTERM || Now() - interrupted_at < kSameRequestSeconds) return;
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void CatchInterrupts() {
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, Note);
}

double InterruptedAt() { return interrupted_at; }
bool Terminated() { return terminated; }

}  // namespace hone
