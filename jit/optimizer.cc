#include "jit/optimizer.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "jit/llvm_error.h"

namespace hone::jit {
namespace {

// A body may declare more functions. They join the end of the module's list, so the loop reaches them.
std::vector<llvm::Function*> DefinePrelude(llvm::Module& module, const Prelude& prelude) {
  std::vector<llvm::Function*> defined;
  for (llvm::Function& function : module) {
    if (!prelude || !function.isDeclaration() || function.isIntrinsic() || !prelude(function)) continue;
    function.setLinkage(llvm::GlobalValue::InternalLinkage);
    if (!function.hasFnAttribute(llvm::Attribute::NoInline)) defined.push_back(&function);
  }
  return defined;
}

void InlineEverywhere(llvm::Function& function) {
  for (llvm::User* user : llvm::make_early_inc_range(function.users())) {
    llvm::InlineFunctionInfo info;
    if (auto* call = llvm::dyn_cast<llvm::CallInst>(user)) llvm::InlineFunction(*call, info);
  }
  if (function.use_empty()) function.eraseFromParent();
}

void Verify(const llvm::Module& module) {
  std::string problems;
  llvm::raw_string_ostream stream(problems);
  if (llvm::verifyModule(module, &stream)) throw Error("invalid LLVM IR: " + problems);
}

void AddFastMath(llvm::Module& module, const FastMath& fast_math) {
  llvm::FastMathFlags flags;
  flags.setAllowContract(fast_math.contract);
  flags.setAllowReassoc(fast_math.reassociate);
  flags.setAllowReciprocal(fast_math.reciprocal);
  flags.setNoNaNs(fast_math.no_nans);
  flags.setNoInfs(fast_math.no_infinities);
  flags.setNoSignedZeros(fast_math.no_signed_zeros);
  flags.setApproxFunc(fast_math.approximate_functions);
  if (flags.none()) return;
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      if (llvm::isa<llvm::FPMathOperator>(instruction)) instruction.setFastMathFlags(flags);
    }
  }
}

llvm::OptimizationLevel PipelineLevel(Level level) {
  switch (level) {
    case Level::kO0:
      return llvm::OptimizationLevel::O0;
    case Level::kO1:
      return llvm::OptimizationLevel::O1;
    case Level::kO2:
      return llvm::OptimizationLevel::O2;
    case Level::kO3:
      return llvm::OptimizationLevel::O3;
    case Level::kSize:
      break;
  }
  return llvm::OptimizationLevel::Os;
}

void RunPasses(llvm::Module& module, llvm::TargetMachine& machine, const CompileOptions& options) {
  llvm::PipelineTuningOptions tuning;
  tuning.LoopVectorization = options.loop_vectorizer;
  tuning.SLPVectorization = options.slp_vectorizer;
  tuning.LoopUnrolling = tuning.LoopInterleaving = options.expensive_passes && options.loop_unrolling;
  llvm::PassInstrumentationCallbacks callbacks;
  if (options.hooks.before_pass) {
    callbacks.registerBeforeNonSkippedPassCallback(
        [&](llvm::StringRef name, const llvm::Any& /*unit*/) { options.hooks.before_pass(name); });
  }
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine, tuning, std::nullopt, options.hooks.before_pass ? &callbacks : nullptr);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);

  llvm::ModulePassManager passes;
  if (options.passes.empty()) {
    passes = builder.buildPerModuleDefaultPipeline(PipelineLevel(options.level));
  } else {
    Check(builder.parsePassPipeline(passes, options.passes), "bad pass list '" + options.passes + "'");
  }
  passes.run(module, modules);
}

}  // namespace

void Optimize(llvm::Module& module, llvm::TargetMachine& machine, const CompileOptions& options) {
  // The prelude's error bounds assume that its arithmetic stays as written.
  AddFastMath(module, options.fast_math);
  const std::vector<llvm::Function*> prelude = DefinePrelude(module, options.prelude);
  if (options.hooks.before_optimization) options.hooks.before_optimization(module);
  Verify(module);
  for (llvm::Function* function : prelude) InlineEverywhere(*function);
  for (llvm::Function& function : module) {
    if (options.level == Level::kSize && !function.isDeclaration())
      function.addFnAttr(llvm::Attribute::OptimizeForSize);
  }
  RunPasses(module, machine, options);
  if (options.hooks.after_optimization) options.hooks.after_optimization(module);
}

}  // namespace hone::jit
