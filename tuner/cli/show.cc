#include <nlohmann/json.hpp>

#include "runtime/hardware.h"

#include "runtime/selection.h"
#include "runtime/workload_compiler.h"
#include "search_spaces/schedule_space.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/output.h"

namespace hone {
namespace {

std::string Render(const Workload& workload, const Target& target, const std::string& schedule,
                   const std::string& form) {
  std::string text;
  if (form == "ptx" && !target.IsGpu())
    Fail("PTX is code for a GPU, and the target is {}; use --as asm, or --target emulator", ToString(target));
  if (form == "loops") {
    if (workload.problem) Fail("your own source has no loops to show; use --as llvm, asm or ptx");
    for (const ir::Function& function : Lower(workload.program, target, ScheduleFromJson(schedule)).functions)
      text += ToString(function);
    return text;
  }
  const KernelObject object = CompileWorkload(workload, target, schedule, [&](jit::CompileOptions& options) {
    if (form == "llvm") {
      options.hooks.after_optimization = [&](const llvm::Module& module) { text = jit::ToText(module); };
    } else {
      options.assembly = options.generates_code = true;
    }
  });
  if (form != "llvm") return target.IsGpu() ? object.ptx : object.code;
  if (text.empty()) Fail("NVRTC gives no LLVM IR; use --as ptx");
  return text;
}

}  // namespace

ExitCode Show(const CommonArguments& common, const ShowArguments& arguments) {
  const Workload workload = ReadWorkload(common);
  const Target target = HostTarget(common.target);
  std::vector<Database> layers = arguments.schedule ? std::vector<Database>() : OpenLayers(common);
  const std::string schedule = arguments.schedule ? NormalSchedule(workload, *arguments.schedule)
                                                  : Select(layers, workload, target).schedule;
  std::string form = arguments.form;
  if (form.empty()) form = !workload.problem ? "loops" : (target.kind == DeviceKind::kCuda ? "ptx" : "llvm");
  const std::string code = Render(workload, target, schedule, form);
  if (common.json) {
    PrintJson(
        {{"workload", workload.spec.text}, {"as", form}, {"schedule", StoredJson(schedule)}, {"code", code}});
  } else {
    fmt::print("{}", code);
  }
  return kDone;
}

}  // namespace hone
