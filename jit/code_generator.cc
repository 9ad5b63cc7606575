#include "jit/code_generator.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/CodeGen/CodeGenTargetMachineImpl.h>
#include <llvm/CodeGen/MachineModuleInfo.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/CodeGen/TargetPassConfig.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>

#include "jit/error.h"

namespace hone::jit {
namespace {

const llvm::Target& FindTarget(const llvm::Triple& triple) {
  [[maybe_unused]] static const bool initialized = [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    return true;
  }();
  std::string problem;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, problem);
  if (target == nullptr) throw Error(problem);
  return *target;
}

llvm::CodeGenOptLevel CodeGenLevel(Level level) {
  if (level == Level::kO0) return llvm::CodeGenOptLevel::None;
  if (level == Level::kO1) return llvm::CodeGenOptLevel::Less;
  return level == Level::kO3 ? llvm::CodeGenOptLevel::Aggressive : llvm::CodeGenOptLevel::Default;
}

}  // namespace

std::unique_ptr<llvm::TargetMachine> CreateTargetMachine(const Machine& machine, Level level) {
  const llvm::Triple triple(machine.triple);
  const llvm::Target& target = FindTarget(triple);
  // LLVM itself only warns of an unknown CPU.
  const std::unique_ptr<llvm::MCSubtargetInfo> subtargets(target.createMCSubtargetInfo(triple, "", ""));
  if (!subtargets->isCPUStringValid(machine.cpu))
    throw Error("LLVM knows no CPU '" + machine.cpu + "' for " + machine.triple);

  // Switching a feature off also switches off those that build on it, so the absent ones come last.
  std::vector<std::string> features;
  for (const std::string& feature : machine.features) features.push_back("+" + feature);
  for (const std::string& feature : machine.absent) features.push_back("-" + feature);
  return std::unique_ptr<llvm::TargetMachine>(
      target.createTargetMachine(triple, machine.cpu, llvm::join(features, ","), {}, llvm::Reloc::PIC_,
                                 llvm::CodeModel::Small, CodeGenLevel(level)));
}

std::string GenerateCode(llvm::Module& module, llvm::TargetMachine& machine, const CompileOptions& options) {
  auto& generator = static_cast<llvm::CodeGenTargetMachineImpl&>(machine);
  llvm::SmallString<0> code;
  llvm::raw_svector_ostream stream(code);
  llvm::legacy::PassManager passes;  // owns what is added to it
  passes.add(new llvm::TargetLibraryInfoWrapperPass(machine.getTargetTriple()));
  llvm::TargetPassConfig* config = generator.createPassConfig(passes);
  auto* module_info = new llvm::MachineModuleInfoWrapperPass(&machine);
  passes.add(config);
  passes.add(module_info);
  config->setDisableVerify(true);
  if (!options.expensive_passes) {
    for (const llvm::AnalysisID pass :
         {&llvm::MachineSchedulerID, &llvm::PostMachineSchedulerID, &llvm::PostRASchedulerID}) {
      config->disablePass(pass);
    }
  }
  const auto kind =
      options.assembly ? llvm::CodeGenFileType::AssemblyFile : llvm::CodeGenFileType::ObjectFile;
  if (config->addISelPasses()) throw Error("LLVM cannot select instructions for this target");
  config->addMachinePasses();
  config->setInitialized();
  if (generator.addAsmPrinter(passes, stream, nullptr, kind, module_info->getMMI().getContext())) {
    throw Error("LLVM cannot emit this kind of file for this target");
  }
  passes.add(llvm::createFreeMachineFunctionPass());
  passes.run(module);
  return std::string(code);
}

}  // namespace hone::jit
