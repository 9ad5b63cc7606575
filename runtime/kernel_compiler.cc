#include "runtime/kernel_compiler.h"

#include <cstdlib>

#include "codegen/llvm/emitter.h"
#include "codegen/loop_ir/launches.h"

#include "runtime/core/parallel_for.h"
#include "runtime/emulator/instructions.h"
#include "runtime/emulator/retarget.h"
#include "runtime/gpu/launcher.h"
#include "search_spaces/error.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

jit::SessionOptions SessionOptionsFromEnvironment() {
  const char* setting = std::getenv("HONE_JIT_DEBUG");
  const std::string_view tool = setting != nullptr ? setting : "";
  return {.register_with_gdb = tool == "gdb", .register_with_perf = tool == "perf"};
}

jit::CompileOptions HostOptions() {
  return {.level = jit::Level::kO1, .passes = "function(mem2reg,early-cse)", .expensive_passes = false};
}

}  // namespace

std::string KernelObject::Hash() const {
  std::string all = code + ptx + Join(libraries);
  for (const int64_t bytes : shared_bytes) all += fmt::format(" {}", bytes);
  return hone::Hash(all);
}

jit::Machine DeviceMachineFor(const Target& target) {
  // Newer cards compile sm_90's PTX. Version 7.8 is the first that has sm_90, and 11.8 the first driver.
  const int arch = target.hardware.gpu.arch;
  return {"nvptx64-nvidia-cuda",
          fmt::format("sm_{}", arch == 86 || arch == 89 ? arch : (arch < 90 ? 80 : 90)),
          {"ptx78"},
          {}};
}

jit::Machine MachineFor(const Target& target) {
  const Hardware& hardware = target.hardware;
  return {hardware.architecture + "-unknown-linux-gnu", hardware.cpu, hardware.features, hardware.absent};
}

jit::CompileOptions KernelOptions(const Target& target) {
  jit::CompileOptions options = HostOptions();
  if (target.IsGpu()) {
    options = {.passes =
                   "function(mem2reg,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),"
                   "early-cse<memssa>)",
               .assembly = true};
  }
  options.prelude = [target](llvm::Function& function) { return DefineElementary(function, target); };
  return options;
}

KernelCompiler::KernelCompiler() : session_(SessionOptionsFromEnvironment()) {
  session_.Register(kParallelForName, reinterpret_cast<void*>(&ParallelFor));
  session_.Register(kGpuLaunchName, reinterpret_cast<void*>(&GpuLauncher::Launch));
  session_.Register(kGpuLauncherName, reinterpret_cast<void*>(&GpuLauncher::Current));
  session_.Register(kGpuShareName, reinterpret_cast<void*>(&GpuLauncher::Share));
  session_.Register(kGpuLocateName, reinterpret_cast<void*>(&GpuLauncher::Locate));

  emulator::RegisterSymbols(session_);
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
  if (!target.IsGpu()) return {compiler_.Compile(build, MachineFor(target), options), kernel.memory};
  KernelObject object = CompileForGpu(
      [&](llvm::Module& module) { EmitGpuKernels(kernel.functions[0], module); }, build, target, options);
  object.memory = kernel.memory;
  for (const ir::Launch* launch : Launches(kernel.functions[0]))
    object.shared_bytes.push_back(launch->shared_bytes);
  return object;
}

KernelObject KernelCompiler::CompileForGpu(const jit::ModuleBuilder& device, const jit::ModuleBuilder& host,
                                           const Target& target, jit::CompileOptions options) {
  const bool emulated = target.kind == DeviceKind::kEmulator;
  std::string device_ir;
  options.hooks.after_optimization = [&, given = options.hooks.after_optimization](llvm::Module& module) {
    if (given) given(module);
    if (emulated) device_ir = jit::ToText(module);
  };
  KernelObject object{.ptx = compiler_.Compile(device, DeviceMachineFor(target), options)};
  const auto build = [&](llvm::Module& module) {
    if (emulated) emulator::Retarget(device_ir, module);
    host(module);
  };
  object.code = compiler_.Compile(build, MachineFor(target), HostOptions());
  return object;
}

KernelObject KernelCompiler::Compile(const Program& program, const Target& target, const Schedule& schedule) {
  return Compile(Lower(program, target, schedule), target, KernelOptions(target));
}

std::vector<KernelArgument> ArgumentsOf(const Program& program) {
  std::vector<KernelArgument> arguments;
  for (const int id : program.Arguments()) {
    const Tensor& tensor = program.tensors[id];
    arguments.push_back({tensor.SizeBytes(), tensor.IsGiven(), tensor.IsScalar(), tensor.IsResult()});
  }
  return arguments;
}

KernelCode LoadCode(const Program& program, const KernelObject& object) {
  const auto loaded = std::make_shared<LoadedKernel>(KernelCompiler::Shared().Load(object));
  return {loaded->entry,
          loaded->prepare,
          object.memory,
          ArgumentsOf(program),
          object.ptx,
          object.shared_bytes,
          [loaded](const std::string& name) { return loaded->code.Find(name); },
          object.kernel_name,
          object.variables};
}

LoadedKernel KernelCompiler::Load(const KernelObject& object) {
  for (const std::string& library : object.libraries) session_.Link(library);
  LoadedKernel kernel{session_.Load(object.code), object.memory};
  kernel.entry = kernel.code.FindFunction<EntryFunction>(kEntryName);
  if (object.memory.constant_bytes > 0)
    kernel.prepare = kernel.code.FindFunction<PrepareFunction>(kPrepareName);
  return kernel;
}

}  // namespace hone
