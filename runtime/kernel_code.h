// A kernel's code once it is in memory, whether the JIT or a linker put it there.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "codegen/abi.h"

namespace hone {

struct KernelArgument {
  int64_t bytes = 0;
  bool given = false;
  bool scalar = false;
  bool written = false;
};

// A variable of the device code, which is set from part of the constants.
struct DeviceVariable {
  std::string name;
  int64_t offset = 0;
  int64_t bytes = 0;
};

struct KernelCode {
  EntryFunction* entry = nullptr;      // for a GPU, a GpuEntryFunction
  PrepareFunction* prepare = nullptr;  // null if there are no constants
  MemoryNeeds memory;
  std::vector<KernelArgument> arguments;
  std::string ptx;
  std::vector<int64_t> shared_bytes;  // of each GPU kernel
  // The address of another of its functions. It keeps the JIT's code alive, and is empty for linked code.
  std::function<void*(const std::string&)> find;
  std::string kernel_name;  // of the only GPU kernel, if it is not named as codegen/abi.h says
  std::vector<DeviceVariable> variables;
};

inline GpuEntryFunction* GpuEntryOf(const KernelCode& code) {
  return reinterpret_cast<GpuEntryFunction*>(reinterpret_cast<void (*)()>(code.entry));
}

}  // namespace hone
