// Schedule to callable. Tuning and production both go through here, so they run the same code.
#pragma once

#include <string>

#include "codegen/lower.h"
#include "jit/compiler.h"
#include "jit/session.h"
#include "runtime/kernel_code.h"

namespace hone {

struct KernelObject {
  std::string code;  // for the host; on the emulator the device code is linked in
  MemoryNeeds memory;
  std::string ptx;
  std::vector<int64_t> shared_bytes;  // of each GPU kernel

  // Of a user's own source.
  std::string kernel_name;
  std::vector<DeviceVariable> variables;
  std::vector<std::string> libraries;  // to link before it is loaded

  std::string Hash() const;
};

struct LoadedKernel {
  jit::LoadedCode code;
  MemoryNeeds memory;
  EntryFunction* entry = nullptr;
  PrepareFunction* prepare = nullptr;  // null if there are no constants
};

std::vector<KernelArgument> ArgumentsOf(const Program& program);
// Loads the object in the shared JIT, for as long as the result or a copy of it lives.
KernelCode LoadCode(const Program& program, const KernelObject& object);

// The machine that runs the entry function, and the one that runs a GPU's kernels.
jit::Machine MachineFor(const Target& target);
jit::Machine DeviceMachineFor(const Target& target);

// The short pass list and the prelude that suit lowered kernels: for a GPU, its device code.
jit::CompileOptions KernelOptions(const Target& target);

// Thread-safe.
class KernelCompiler {
 public:
  // The process's own. HONE_JIT_DEBUG=gdb or perf, read on first use, registers its code with that tool.
  static KernelCompiler& Shared();

  KernelObject Compile(const LoweredKernel& kernel, const Target& target, const jit::CompileOptions& options);
  KernelObject Compile(const Program& program, const Target& target, const Schedule& schedule);
  // `device` fills an NVPTX module with kernels, and `host` a module with the entry that launches them.
  KernelObject CompileForGpu(const jit::ModuleBuilder& device, const jit::ModuleBuilder& host,
                             const Target& target, jit::CompileOptions options);
  LoadedKernel Load(const KernelObject& object);

  jit::Compiler& compiler() { return compiler_; }
  jit::Session& session() { return session_; }

 private:
  KernelCompiler();

  jit::Compiler compiler_;
  jit::Session session_;
};

}  // namespace hone
