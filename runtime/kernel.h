#pragma once

#include <string>

#include "runtime/aligned_buffer.h"
#include "runtime/kernel_compiler.h"
#include "runtime/selection.h"

namespace hone {

// A compiled workload with its constants: what the production API hands out. Immutable, so any number
// of threads may run it at once.
class Kernel {
 public:
  // `constants` has a pointer for each const input. They are not read after this returns. Throws Error.
  Kernel(const Workload& workload, const Target& target, const Selection& selection,
         const void* const* constants);

  int64_t workspace_bytes() const { return loaded_.memory.workspace_bytes; }
  // JSON: the arguments, the workspace's size, the match and the schedule.
  const std::string& description() const { return description_; }

  void Run(void* const* arguments, void* workspace) const {
    loaded_.entry(arguments, constants_.data(), workspace);
  }
  // With a workspace that the calling thread keeps. Throws Error if that cannot be allocated.
  void Run(void* const* arguments) const {
    workspace_bytes() == 0 ? Run(arguments, nullptr) : RunInThreadWorkspace(arguments);
  }

 private:
  void RunInThreadWorkspace(void* const* arguments) const;

  LoadedKernel loaded_;
  AlignedBuffer constants_;
  std::string description_;
};

}  // namespace hone
