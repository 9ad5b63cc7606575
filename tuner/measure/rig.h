// The memory that a user's own kernel is checked and timed in.
#pragma once

#include <optional>

#include "runtime/executable.h"
#include "search_spaces/program.h"
#include "tuner/measure/guarded_buffer.h"

namespace hone {

// Its methods throw Error if the device refuses a launch.
class Rig {
 public:
  virtual ~Rig() = default;

  // Runs the kernel once, on the original data, between guards; on a CPU, flush against the one at `end`.
  // With `again`, write-only outputs stay as the last run left them. Describes a stray write that did not
  // crash.
  virtual std::optional<std::string> Run(const Executable& kernel, GuardedBuffer::End end, bool again) = 0;
  // What the last run left in a result, in host memory.
  virtual const char* Result(int tensor) = 0;

  // Each call of the result gives the time of one run, with the `restored` tensors as they were at first. It
  // refers to the arguments and to this object.
  virtual std::function<double()> Sampler(const Executable& kernel, const std::vector<int>& restored) = 0;

  // For separate processes, which share the inputs that were laid out before they began, and hold large
  // results only while they run.
  virtual void LayOutInputs() {}
  virtual void FreeResults() {}
};

// `data` has each tensor's elements. They and `program` must outlive the result. `gpu` is null for a CPU.
std::unique_ptr<Rig> MakeRig(const Program& program, std::vector<const char*> data, const Target& target,
                             Gpu* gpu);

}  // namespace hone
