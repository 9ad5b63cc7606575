#pragma once

#include <sys/types.h>

#include <atomic>

#include "tuner/measure/device.h"

namespace hone {

struct SeparateCandidate {
  std::string object_hash;
  // These two are called in its process: to load it, and whenever it is about to wait for others.
  std::function<std::unique_ptr<Runnable>()> load;
  std::function<void()> free_memory;
};

// A candidate that is loaded, checked and timed in a SeparateProcess, to which `running` is passed. So
// nothing that it does reaches another candidate's result or time.
std::unique_ptr<Runnable> MakeSeparateRunnable(SeparateCandidate candidate, std::atomic<pid_t>& running);

}  // namespace hone
