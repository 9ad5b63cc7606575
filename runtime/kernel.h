#pragma once

#include <string>

#include "runtime/executable.h"
#include "runtime/kernel_compiler.h"
#include "runtime/selection.h"

namespace hone {

// A workload, compiled by the JIT: what the production API hands out.
class Kernel : public Executable {
 public:
  Kernel(const Workload& workload, const Target& target, const Selection& selection,
         const void* const* constants)
      : Kernel(workload, target, selection, constants, Compile(workload, target, selection, constants)) {}

  // JSON: the arguments, the workspace's size, the match and the schedule.
  const std::string& description() const { return description_; }

 private:
  static KernelObject Compile(const Workload& workload, const Target& target, const Selection& selection,
                              const void* const* constants);
  Kernel(const Workload& workload, const Target& target, const Selection& selection,
         const void* const* constants, const KernelObject& object);

  std::string description_;
};

// Runs the kernel on tensors in host memory, through copies if its target is a GPU, and waits for it.
void RunOnHostMemory(const Kernel& kernel, const Program& program, const std::vector<void*>& arguments);

}  // namespace hone
