#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>

#include "tuner/measure/bench.h"

namespace hone {

// Memory that a worker and its supervisor share. It tells the supervisor what was running when the
// worker died or hung, without a message that would wake it while kernels are being timed.
struct StatusBoard {
  struct Slot {
    std::atomic<Phase> phase = Phase::kNone;
    std::atomic<double> since = 0;
  };

  void Enter(int slot, Phase phase) {
    slots[slot].since = Now();
    slots[slot].phase = phase;
  }
  void Leave(int slot) { slots[slot].phase = Phase::kNone; }

  std::atomic<double> soft_deadline = INFINITY;  // the supervisor may bring it forward
  std::atomic<pid_t> separate_process = 0;       // the worker's child that is running a candidate, if any is
  // For each schedule of the batch, and from kMaxBatch on for each upcoming one.
  std::array<Slot, size_t{2} * kMaxBatch> slots;
};

}  // namespace hone
