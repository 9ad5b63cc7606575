#include "jit/code_generator.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/CodeGen/CodeGenTargetMachineImpl.h>
#include <llvm/CodeGen/MachineModuleInfo.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/CodeGen/TargetPassConfig.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/PassInfo.h>
#include <llvm/Support/TargetSelect.h>

#include "jit/error.h"

namespace hone::jit {
namespace {

const llvm::Target& FindTarget(const llvm::Triple& triple) {
  [[maybe_unused]] static const bool initialized = [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    llvm::InitializeNativeTargetAsmParser();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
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

// Passes that only improve code, and find little to improve where loops are already unrolled, in a good
// order, and stepped by pointers.
bool IsExpensive(llvm::StringRef pass) {
  static const llvm::StringSet<> passes = {"canon-freeze",
                                           "loop-reduce",
                                           "mergeicmps",
                                           "expand-memcmp",
                                           "consthoist",
                                           "replace-with-veclib",
                                           "partially-inline-libcalls",
                                           "interleaved-access",
                                           "x86-partial-reduction",
                                           "codegenprepare",
                                           "objc-arc-contract",
                                           "x86-domain-reassignment",
                                           "early-tailduplication",
                                           "early-ifcvt",
                                           "machine-combiner",
                                           "x86-cmov-conversion",
                                           "machine-sink",
                                           "lrshrink",
                                           "x86-optimize-leas",
                                           "x86-cf-opt",
                                           "x86-avoid-sfb",
                                           "machine-scheduler",
                                           "postmisched",
                                           "post-RA-sched",
                                           "machinelicm",
                                           "postra-machine-sink",
                                           "shrink-wrap",
                                           "machine-latecleanup",
                                           "tailduplication",
                                           "machine-cp",
                                           "x86-fixup-bw-insts",
                                           "x86-fixup-leas",
                                           "x86-lvi-load",
                                           "stack-frame-layout"};
  return passes.contains(pass);
}

// Most passes can be left out of a target's pipeline only as it adds them.
class SelectivePassManager : public llvm::legacy::PassManager {
 public:
  explicit SelectivePassManager(const CompileOptions& options) : options_(options) {}

  void add(llvm::Pass* pass) override {
    const llvm::PassInfo* info = llvm::Pass::lookupPassInfo(pass->getPassID());
    if (!options_.expensive_passes && info != nullptr && IsExpensive(info->getPassArgument())) {
      delete pass;
    } else {
      PassManager::add(pass);
    }
  }

 private:
  const CompileOptions& options_;
};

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
  llvm::TargetOptions options;
  // The JIT has no thread-local sections.
  options.EmulatedTLS = !triple.isNVPTX();
  return std::unique_ptr<llvm::TargetMachine>(
      target.createTargetMachine(triple, machine.cpu, llvm::join(features, ","), options, llvm::Reloc::PIC_,
                                 llvm::CodeModel::Small, CodeGenLevel(level)));
}

std::string GenerateCode(llvm::Module& module, llvm::TargetMachine& machine, const CompileOptions& options) {
  auto& generator = static_cast<llvm::CodeGenTargetMachineImpl&>(machine);
  llvm::SmallString<0> code;
  llvm::raw_svector_ostream stream(code);
  SelectivePassManager passes(options);  // owns what is added to it
  passes.add(new llvm::TargetLibraryInfoWrapperPass(machine.getTargetTriple()));
  llvm::TargetPassConfig* config = generator.createPassConfig(passes);
  auto* module_info = new llvm::MachineModuleInfoWrapperPass(&machine);
  passes.add(config);
  passes.add(module_info);
  config->setDisableVerify(true);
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
