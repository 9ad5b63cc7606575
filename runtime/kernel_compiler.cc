#include "runtime/kernel_compiler.h"

#include <cstdlib>

#include "codegen/llvm/emitter.h"
#include "runtime/core/parallel_for.h"

namespace hone {
namespace {

jit::SessionOptions SessionOptionsFromEnvironment() {
  const char* setting = std::getenv("HONE_JIT_DEBUG");
  const std::string_view tool = setting != nullptr ? setting : "";
  return {.register_with_gdb = tool == "gdb", .register_with_perf = tool == "perf"};
}

}  // namespace

LoweredKernel Lower(const Program& program, const Target& target, const Schedule& schedule) {
  return LowerForCpu(program, ApplySchedule(program, target, schedule), target);
}

jit::Machine MachineFor(const Target& target) {
  const Hardware& hardware = target.hardware;
  return {hardware.architecture + "-unknown-linux-gnu", hardware.cpu, hardware.features, hardware.absent};
}

jit::CompileOptions KernelOptions(const Target& target) {
  return {.level = jit::Level::kO1,
          .passes = "function(mem2reg,early-cse)",
          .expensive_passes = false,
          .prelude = [target](llvm::Function& function) { return DefineForCpu(function, target); }};
}

KernelCompiler::KernelCompiler() : session_(SessionOptionsFromEnvironment()) {
  session_.Register(kParallelForName, reinterpret_cast<void*>(&ParallelFor));
}

KernelCompiler& KernelCompiler::Shared() {
  // Never destroyed: a caller's static objects may hold kernels.
  static auto* const shared = new KernelCompiler;
  return *shared;
}

KernelObject KernelCompiler::Compile(const LoweredKernel& kernel, const Target& target,
                                     const jit::CompileOptions& options) {
  const auto build = [&](llvm::Module& module) {
    for (const ir::Function& function : kernel.functions) EmitFunction(function, module);
  };
  return {compiler_.Compile(build, MachineFor(target), options), kernel.memory};
}

KernelObject KernelCompiler::Compile(const Program& program, const Target& target, const Schedule& schedule) {
  return Compile(Lower(program, target, schedule), target, KernelOptions(target));
}

LoadedKernel KernelCompiler::Load(const KernelObject& object) {
  LoadedKernel kernel{session_.Load(object.code), object.memory};
  kernel.entry = kernel.code.FindFunction<EntryFunction>(kEntryName);
  if (object.memory.constant_bytes > 0)
    kernel.prepare = kernel.code.FindFunction<PrepareFunction>(kPrepareName);
  return kernel;
}

}  // namespace hone
