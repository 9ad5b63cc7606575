#include "runtime/build_flags.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

#include "codegen/source/substitution.h"
#include "runtime/hardware.h"

namespace hone {
namespace {

using Words = std::vector<std::string>;

// The target is this machine, less the features that its instruction set leaves out.
Words ProcessorFlags(const Target& target) {
  const bool x86 = target.hardware.architecture == "x86_64";
  Words flags;
  for (const std::string& feature : HostHardware().features) {
    if (llvm::is_contained(target.hardware.features, feature)) continue;
    llvm::append_range(flags, x86 ? Words{"-mno-" + feature}
                                  : Words{"-Xclang", "-target-feature", "-Xclang", "-" + feature});
  }
  return flags;
}

// hone goes by the problem's Language, and a compiler by the file's name.
Words LanguageFlags(const Problem& problem) {
  const std::string extension = std::filesystem::path(problem.files[0].name).extension();
  if (problem.language == Language::kC && extension != ".c") return {"-xc"};
  if (problem.language == Language::kCxx && !HasCxxExtension(problem.files[0].name)) return {"-xc++"};
  if (problem.language == Language::kCuda && extension != ".cu") return {"-x", "cu"};
  return {};
}

Words KnobFlags(const std::string& knob, const std::string& value) {
  const bool on = value != "0";
  if (knob == "llvm_level") return {value == "fast" ? "-O3" : "-O" + value};
  if (knob == "llvm_loop_vectorize") return {on ? "-ftree-vectorize" : "-fno-tree-vectorize"};
  if (knob == "llvm_slp_vectorize") return {on ? "-ftree-slp-vectorize" : "-fno-tree-slp-vectorize"};
  if (knob == "llvm_unroll") return {on ? "-funroll-loops" : "-fno-unroll-loops"};
  if (knob == "llvm_reassociate" && on)
    return {"-fassociative-math", "-fno-signed-zeros", "-fno-trapping-math", "-ffp-contract=fast"};
  return {};
}

Words CpuFlags(const Problem& problem, const Target& target, const Macros& macros) {
  const Words options = CpuOptions(problem, macros);
  Words flags = NamesProcessor(options) ? Words() : ProcessorFlags(target);
  llvm::append_range(flags, options);
  for (const auto& [name, value] : macros) llvm::append_range(flags, KnobFlags(name, value));
  // A later -O takes this back from a compiler, but the knob sets only the level.
  if (macros.contains("llvm_level") && llvm::is_contained(options, "-Ofast"))
    flags.emplace_back("-ffast-math");
  return flags;
}

Words CudaFlags(const Problem& problem, const Target& target, const Macros& macros) {
  Words flags = Spell(CudaOptions(problem, macros));
  if (target.kind == DeviceKind::kCuda) flags.push_back(fmt::format("-arch=sm_{}", target.hardware.gpu.arch));
  return flags;
}

}  // namespace

std::optional<Words> BuildFlags(const Problem& problem, const Target& target, const std::string& schedule) {
  const Macros macros = MacrosOf(problem, ConfigurationOf(problem.parameters, schedule));
  for (const char* pipeline : {"llvm_passes", "mlir_passes"}) {
    if (macros.contains(pipeline) && !macros.at(pipeline).empty()) return std::nullopt;
  }
  Words flags = LanguageFlags(problem);
  if (problem.language == Language::kCuda) {
    llvm::append_range(flags, CudaFlags(problem, target, macros));
  } else if (!target.IsGpu()) {
    llvm::append_range(flags, CpuFlags(problem, target, macros));
  }
  for (const auto& [name, value] : macros) {
    if (!IsCompilerKnob(name) || problem.Mentions(name)) flags.push_back(fmt::format("-D{}={}", name, value));
  }
  return flags;
}

}  // namespace hone
