#include "codegen/source/cleanup.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include <algorithm>

namespace hone {
namespace {

// The C++ ABI declares the handle as one byte, and the JIT stores a pointer in it.
llvm::GlobalVariable* DefineExitHandle(llvm::Module& module) {
  auto* pointer = llvm::PointerType::getUnqual(module.getContext());
  auto* handle =
      new llvm::GlobalVariable(module, pointer, /*isConstant=*/false, llvm::GlobalValue::ExternalLinkage,
                               llvm::ConstantPointerNull::get(pointer));
  handle->setVisibility(llvm::GlobalValue::HiddenVisibility);
  if (llvm::GlobalVariable* declared = module.getNamedGlobal(kExitHandleName)) {
    declared->replaceAllUsesWith(handle);
    declared->eraseFromParent();
  }
  handle->setName(kExitHandleName);
  return handle;
}

llvm::Value* CallAtExit(llvm::IRBuilderBase& b, llvm::Value* handler, llvm::GlobalVariable* handle) {
  llvm::PointerType* pointer = b.getPtrTy();
  return b.CreateCall(
      handle->getParent()->getOrInsertFunction("__cxa_atexit", b.getInt32Ty(), pointer, pointer, pointer),
      {handler, llvm::ConstantPointerNull::get(pointer), handle});
}

// The functions of llvm.global_ctors or llvm.global_dtors, by ascending priority. The list is removed.
std::vector<llvm::Value*> TakeByPriority(llvm::GlobalVariable* list) {
  if (list == nullptr) return {};
  std::vector<llvm::User*> entries;
  for (llvm::Value* entry : list->getInitializer()->operands())
    entries.push_back(llvm::cast<llvm::User>(entry));
  std::ranges::stable_sort(entries, {}, [](llvm::User* entry) {
    return llvm::cast<llvm::ConstantInt>(entry->getOperand(0))->getZExtValue();
  });
  std::vector<llvm::Value*> functions(entries.size());
  std::ranges::transform(entries, functions.begin(), [](llvm::User* entry) { return entry->getOperand(1); });
  list->eraseFromParent();
  return functions;
}

void RegisterDestructors(llvm::IRBuilderBase& b, llvm::Module& module) {
  const std::vector<llvm::Value*> destructors = TakeByPriority(module.getNamedGlobal("llvm.global_dtors"));
  llvm::Function* at_exit = module.getFunction("atexit");
  if (destructors.empty() && at_exit == nullptr && module.getNamedGlobal(kExitHandleName) == nullptr) return;
  llvm::GlobalVariable* handle = DefineExitHandle(module);

  // The C library leaves atexit to each program, as this call.
  if (at_exit != nullptr && at_exit->isDeclaration() && at_exit->arg_size() == 1) {
    llvm::IRBuilder<> body(llvm::BasicBlock::Create(module.getContext(), "", at_exit));
    body.CreateRet(CallAtExit(body, at_exit->getArg(0), handle));
  }
  for (llvm::Value* destructor : destructors) CallAtExit(b, destructor, handle);
}

bool AnyCall(const llvm::Module& module, llvm::function_ref<bool(const llvm::CallBase&)> matches) {
  return llvm::any_of(module, [&](const llvm::Function& function) {
    return llvm::any_of(llvm::instructions(function), [&](const llvm::Instruction& instruction) {
      const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
      return call != nullptr && matches(*call);
    });
  });
}

bool MayChangeFloatMode(const llvm::CallBase& call) {
  const llvm::Function* callee = call.getCalledFunction();
  if (callee == nullptr) return true;
  if (!callee->isDeclaration() || callee->getIntrinsicID() == llvm::Intrinsic::assume) return false;
  return callee->getName() == "llvm.x86.sse.ldmxcsr" || !call.onlyAccessesArgMemory();
}

}  // namespace

void StartUp(llvm::IRBuilderBase& b, llvm::Module& module) {
  RegisterDestructors(b, module);
  for (llvm::Value* constructor : TakeByPriority(module.getNamedGlobal("llvm.global_ctors")))
    b.CreateCall(llvm::FunctionType::get(b.getVoidTy(), false), constructor);
}

void KeepFloatMode(llvm::Function& function) {
  llvm::Module& module = *function.getParent();
  if (!AnyCall(module, MayChangeFloatMode)) return;
  const bool may_use_mmx = module.getTargetTriple().isX86() &&
                           AnyCall(module, [](const llvm::CallBase& call) { return call.isInlineAsm(); });
  llvm::BasicBlock& block = function.getEntryBlock();
  llvm::IRBuilder<> b(&block, block.begin());
  // A femode_t has at most 8 bytes.
  llvm::Value* mode = b.CreateAlloca(b.getInt64Ty());
  b.CreateCall(module.getOrInsertFunction("fegetmode", b.getInt32Ty(), b.getPtrTy()), {mode});
  b.SetInsertPoint(block.getTerminator());
  if (may_use_mmx) {
    auto* type = llvm::FunctionType::get(b.getVoidTy(), false);
    b.CreateCall(llvm::InlineAsm::get(type, "emms", "", /*hasSideEffects=*/true));
  }
  b.CreateCall(module.getOrInsertFunction("fesetmode", b.getInt32Ty(), b.getPtrTy()), {mode});
}

}  // namespace hone
