#include "runtime/workload_compiler.h"

#include <llvm/ADT/StringExtras.h>

#include "codegen/source/entry.h"
#include "codegen/source/modules.h"
#include "codegen/source/translation.h"
#include "runtime/gpu/launcher.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

constexpr int64_t kMostStaticSharedBytes = 48 << 10;

jit::Level ParseLevel(const std::string& text) {
  if (text == "s" || text == "z") return jit::Level::kSize;
  if (text.empty() || text == "g") return jit::Level::kO1;
  const int64_t number = text == "fast" ? 3 : ParseInteger(text).value_or(-1);
  if (number < 0) Fail("'{}' is no level of optimisation: those are 0 to 3, and s", text);
  return static_cast<jit::Level>(std::min<int64_t>(number, 3));
}

// The compiler's flags, and then the knobs.
jit::CompileOptions SourceOptions(const Problem& problem, const Macros& macros, const Target& target) {
  jit::CompileOptions options{.level = jit::Level::kO3};
  for (const std::string& flag : target.IsGpu() ? std::vector<std::string>() : CpuOptions(problem, macros)) {
    if (flag.starts_with("-O")) options.level = ParseLevel(flag.substr(2));
    if (flag == "-fno-vectorize" || flag == "-fno-tree-vectorize") options.loop_vectorizer = false;
    if (flag == "-fno-slp-vectorize" || flag == "-fno-tree-slp-vectorize") options.slp_vectorizer = false;
  }
  const std::map<std::string, std::function<void(const std::string&)>> knobs = {
      {"llvm_level", [&](const std::string& value) { options.level = ParseLevel(value); }},
      {"llvm_loop_vectorize", [&](const std::string& value) { options.loop_vectorizer = value != "0"; }},
      {"llvm_slp_vectorize", [&](const std::string& value) { options.slp_vectorizer = value != "0"; }},
      {"llvm_unroll", [&](const std::string& value) { options.loop_unrolling = value != "0"; }},
      {"llvm_passes", [&](const std::string& value) { options.passes = value; }},
      {"llvm_reassociate",
       [&](const std::string& value) {
         options.fast_math.reassociate = options.fast_math.contract = options.fast_math.no_signed_zeros =
             value != "0";
       }},
      {"mlir_passes", [](const std::string& /*value*/) {}}};
  for (const auto& [name, value] : macros) {
    if (!IsCompilerKnob(name)) continue;
    if (!knobs.contains(name))
      Fail("the compiler has no knob {}; it has {}", name, llvm::join(llvm::make_first_range(knobs), ", "));
    knobs.at(name)(value);
  }
  return options;
}

KernelObject CompileProblem(const Problem& problem, const Target& target, const Configuration& configuration,
                            const std::function<void(jit::CompileOptions&)>& inspect) {
  if (target.IsGpu() && problem.launch) RequireLaunchable(ShapeOf(*problem.launch, configuration));
  jit::CompileOptions options = SourceOptions(problem, MacrosOf(problem, configuration), target);
  options.assembly = target.IsGpu();
  options.generates_code = target.kind != DeviceKind::kEmulator;
  inspect(options);
  Translation translation = Translate(problem, configuration, target);

  KernelCompiler& compiler = KernelCompiler::Shared();
  KernelObject object;
  if (translation.device) {
    options.hooks.after_optimization = [&, given = options.hooks.after_optimization](llvm::Module& module) {
      const int64_t bytes = translation.shared_bytes.size() == 1 ? StaticSharedBytes(module) : 0;
      if (bytes > kMostStaticSharedBytes ||
          bytes + translation.shared_bytes[0] > target.hardware.gpu.shared_bytes)
        Fail("a GPU lacks room for {} bytes of static and {} of dynamic shared memory", bytes,
             translation.shared_bytes[0]);
      if (given) given(module);
    };
    object = compiler.CompileForGpu(translation.device, translation.host, target, options);
  } else if (target.IsGpu()) {
    object = {.code = compiler.compiler().Compile(translation.host, MachineFor(target), {}),
              .ptx = std::move(translation.ptx)};
  } else {
    object.code = compiler.compiler().Compile(translation.host, MachineFor(target), options);
  }

  const std::vector<int64_t> offsets = ConstantOffsets(problem);
  object.memory.constant_bytes = offsets.back();
  object.shared_bytes = std::move(translation.shared_bytes);
  object.kernel_name = std::move(translation.ptx_kernel);
  object.libraries = std::move(translation.libraries);
  for (size_t i = 0; i < problem.arguments.size(); ++i) {
    const Tensor& tensor = problem.arguments[i].tensor;
    if (tensor.role == Role::kConstant)
      object.variables.push_back({tensor.name, offsets[i], tensor.SizeBytes()});
  }
  return object;
}

}  // namespace

KernelObject CompileWorkload(const Workload& workload, const Target& target, const std::string& schedule,
                             const std::function<void(jit::CompileOptions&)>& inspect) {
  if (workload.problem)
    return CompileProblem(*workload.problem, target, ConfigurationOf(workload.problem->parameters, schedule),
                          inspect);
  jit::CompileOptions options = KernelOptions(target);
  inspect(options);
  return KernelCompiler::Shared().Compile(Lower(workload.program, target, ScheduleFromJson(schedule)), target,
                                          options);
}

}  // namespace hone
