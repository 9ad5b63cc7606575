#include "codegen/source/modules.h"

#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Transforms/IPO/Internalize.h>

#include "codegen/llvm/launcher.h"
#include "codegen/plugins/plugin.h"
#include "codegen/source/cleanup.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

constexpr const char* kMarkerName = "hone_marked_kernel";
constexpr unsigned kSharedSpace = 3;
constexpr size_t kShapeFields = sizeof(LaunchShape) / sizeof(int64_t);

}  // namespace

void LinkInto(llvm::Module& module, const Source& ir, bool only_needed) {
  llvm::SMDiagnostic diagnostic;
  std::unique_ptr<llvm::Module> parsed = llvm::parseIR({ir.text, ir.name}, diagnostic, module.getContext());
  if (!parsed)
    Fail("{}:{}:{}: {}", ir.name, diagnostic.getLineNo(), diagnostic.getColumnNo() + 1,
         diagnostic.getMessage().str());
  parsed->setTargetTriple(module.getTargetTriple());
  parsed->setDataLayout(module.getDataLayout());
  std::string problems;
  llvm::raw_string_ostream stream(problems);
  if (llvm::verifyModule(*parsed, &stream)) Fail("{}: invalid LLVM IR: {:.1500}", ir.name, problems);
  if (llvm::Linker::linkModules(module, std::move(parsed),
                                only_needed ? llvm::Linker::LinkOnlyNeeded : llvm::Linker::None))
    Fail("cannot link {}", ir.name);
}

std::string KernelMarker(const std::string& name, bool cxx, bool on_device) {
  const std::string marker =
      fmt::format("{} void* {} = (void*)&{};", on_device ? "__device__" : "", kMarkerName, name);
  return "\n\n#line 1 \"KernelName\"\n" + (cxx ? "extern \"C\" {" + marker + "}" : marker) + "\n";
}

llvm::Function& TakeKernel(llvm::Module& module, const std::string& name) {
  llvm::Function* kernel = module.getFunction(name);
  if (llvm::GlobalVariable* marker = module.getNamedGlobal(kMarkerName)) {
    kernel = llvm::dyn_cast<llvm::Function>(marker->getInitializer()->stripPointerCastsAndAliases());
    marker->setInitializer(llvm::Constant::getNullValue(marker->getValueType()));
    marker->setName("marker");
  }
  if (kernel == nullptr || kernel->isDeclaration()) Fail("the source defines no function {}", name);
  kernel->setLinkage(llvm::GlobalValue::ExternalLinkage);
  kernel->setComdat(nullptr);
  return *kernel;
}

void Seal(llvm::Module& module, const std::set<std::string>& kept) {
  for (const char* name : {"llvm.used", "llvm.compiler.used"}) {
    if (llvm::GlobalVariable* list = module.getNamedGlobal(name)) list->eraseFromParent();
  }
  llvm::internalizeModule(module, [&](const llvm::GlobalValue& value) {
    return value.getName().starts_with("hone_") || value.getName() == kExitHandleName ||
           kept.contains(value.getName().str());
  });
}

void ExpandLaunches(llvm::Module& module) {
  for (llvm::Function& function : llvm::make_early_inc_range(module)) {
    llvm::StringRef number = function.getName();
    if (!number.consume_front(plugin::kLaunchPrefix)) continue;
    for (llvm::User* user : llvm::make_early_inc_range(function.users())) {
      auto* call = llvm::cast<llvm::CallInst>(user);
      llvm::IRBuilder<> b(call);
      std::vector<llvm::Value*> arguments(call->arg_begin() + kShapeFields, call->arg_end());
      for (llvm::Value*& argument : arguments) {
        if (llvm::Type* type = argument->getType(); type->isPointerTy())
          argument = b.CreateCall(module.getOrInsertFunction(kGpuLocateName, b.getPtrTy(), b.getPtrTy()),
                                  {b.CreatePointerBitCastOrAddrSpaceCast(argument, b.getPtrTy())});
      }
      EmitGpuLaunch(b, b.CreateCall(module.getOrInsertFunction(kGpuLauncherName, b.getPtrTy())),
                    static_cast<int>(ParseInteger(number).value_or(0)),
                    {call->arg_begin(), call->arg_begin() + kShapeFields}, arguments);
      call->eraseFromParent();
    }
    function.eraseFromParent();
  }
}

int64_t StaticSharedBytes(const llvm::Module& module) {
  int64_t bytes = 0;
  for (const llvm::GlobalVariable& variable : module.globals()) {
    if (variable.getAddressSpace() == kSharedSpace && !variable.isDeclaration())
      bytes += module.getDataLayout().getTypeAllocSize(variable.getValueType());
  }
  return bytes;
}

}  // namespace hone
