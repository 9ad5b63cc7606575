#include <nlohmann/json.hpp>

#include "runtime/hardware.h"
#include "runtime/kernel_compiler.h"
#include "runtime/selection.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/output.h"

namespace hone {
namespace {

std::string Render(const LoweredKernel& kernel, const Target& target, const std::string& form) {
  std::string text;
  if (form == "ptx" && !target.IsGpu())
    Fail("PTX is code for a GPU, and the target is {}; use --as asm, or --target emulator", ToString(target));
  if (form == "loops") {
    for (const ir::Function& function : kernel.functions) text += ToString(function);
    return text;
  }
  jit::CompileOptions options = KernelOptions(target);
  options.assembly |= form == "asm";
  if (form != "llvm") {
    options.hooks.after_code_generation = [&](std::string_view code) { text = code; };
  } else {
    options.hooks.after_optimization = [&](const llvm::Module& module) { text = jit::ToText(module); };
  }
  KernelCompiler::Shared().Compile(kernel, target, options);
  return text;
}

}  // namespace

ExitCode Show(const CommonArguments& common, const ShowArguments& arguments) {
  const Workload workload = ReadWorkload(common);
  const Target target = HostTarget(common.target);
  std::vector<Database> layers = arguments.schedule ? std::vector<Database>() : OpenLayers(common);
  const Schedule schedule =
      arguments.schedule ? ScheduleFromJson(*arguments.schedule) : Select(layers, workload, target).schedule;
  const std::string code = Render(Lower(workload.program, target, schedule), target, arguments.form);
  if (common.json) {
    PrintJson({{"workload", workload.spec.text},
               {"as", arguments.form},
               {"schedule", StoredJson(ToJson(schedule))},
               {"code", code}});
  } else {
    fmt::print("{}", code);
  }
  return kDone;
}

}  // namespace hone
