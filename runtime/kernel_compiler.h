// Schedule to callable. Tuning and production both go through here, so they run the same code.
#pragma once

#include <string>

#include "codegen/cpu/lower.h"
#include "jit/compiler.h"
#include "jit/session.h"

namespace hone {

struct KernelObject {
  std::string code;
  MemoryNeeds memory;
};

struct LoadedKernel {
  jit::LoadedCode code;
  MemoryNeeds memory;
  EntryFunction* entry = nullptr;
  PrepareFunction* prepare = nullptr;  // null if there are no constants
};

// Throws Error if the schedule is not legal.
LoweredKernel Lower(const Program& program, const Target& target, const Schedule& schedule);

jit::Machine MachineFor(const Target& target);

// The short pass list and the prelude that suit lowered kernels.
jit::CompileOptions KernelOptions(const Target& target);

// Thread-safe.
class KernelCompiler {
 public:
  // The process's own. HONE_JIT_DEBUG=gdb or perf, read on first use, registers its code with that tool.
  static KernelCompiler& Shared();

  KernelObject Compile(const LoweredKernel& kernel, const Target& target, const jit::CompileOptions& options);
  KernelObject Compile(const Program& program, const Target& target, const Schedule& schedule);
  LoadedKernel Load(const KernelObject& object);

  jit::Compiler& compiler() { return compiler_; }
  jit::Session& session() { return session_; }

 private:
  KernelCompiler();

  jit::Compiler compiler_;
  jit::Session session_;
};

}  // namespace hone
