#include "runtime/emulator/retarget.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/ReplaceConstant.h>

#include <map>

#include "jit/compiler.h"
#include "runtime/emulator/instructions.h"
#include "search_spaces/error.h"

namespace hone::emulator {
namespace {

constexpr unsigned kGlobalSpace = 1;
constexpr unsigned kSharedSpace = 3;

std::vector<llvm::Instruction*> Instructions(llvm::Function& function) {
  std::vector<llvm::Instruction*> all;
  for (llvm::Instruction& instruction : llvm::instructions(function)) all.push_back(&instruction);
  return all;
}

void CheckAccess(llvm::Instruction& access, llvm::Value* pointer, llvm::Type* type, llvm::Align alignment,
                 AccessKind kind) {
  const unsigned space = pointer->getType()->getPointerAddressSpace();
  if (space != kGlobalSpace && space != kSharedSpace) return;
  llvm::IRBuilder<> b(&access);
  llvm::Module& module = *access.getModule();
  llvm::Type* number = b.getInt32Ty();
  b.CreateCall(module.getOrInsertFunction(space == kSharedSpace ? kCheckSharedName : kCheckGlobalName,
                                          b.getVoidTy(), b.getPtrTy(), number, number, number),
               {b.CreateAddrSpaceCast(pointer, b.getPtrTy()),
                b.getInt32(module.getDataLayout().getTypeStoreSize(type)), b.getInt32(alignment.value()),
                b.getInt32(static_cast<int>(kind))});
}

// Every instruction has the same signature: operands in 8-byte slots, and its result written over them.
void ReplaceIntrinsic(llvm::CallInst& call) {
  const std::string name = call.getCalledFunction()->getName().str();
  const int number = FindInstruction(name);
  if (number < 0) Fail("the emulator has no instruction {}", name);
  llvm::IRBuilder<> prologue(&*call.getFunction()->getEntryBlock().begin());
  llvm::Value* slots = prologue.CreateAlloca(llvm::ArrayType::get(prologue.getInt64Ty(), kSlots));
  llvm::IRBuilder<> b(&call);
  for (unsigned i = 0; i < call.arg_size(); ++i)
    b.CreateStore(call.getArgOperand(i), b.CreateConstGEP1_64(b.getInt64Ty(), slots, i));
  b.CreateCall(
      call.getModule()->getOrInsertFunction(kExecuteName, b.getVoidTy(), b.getInt32Ty(), b.getPtrTy()),
      {b.getInt32(number), slots});
  if (!call.getType()->isVoidTy()) call.replaceAllUsesWith(b.CreateLoad(call.getType(), slots));
  call.eraseFromParent();
}

void Instrument(llvm::Function& function) {
  for (llvm::Instruction* instruction : Instructions(function)) {
    if (auto* load = llvm::dyn_cast<llvm::LoadInst>(instruction)) {
      CheckAccess(*load, load->getPointerOperand(), load->getType(), load->getAlign(), AccessKind::kRead);
    } else if (auto* store = llvm::dyn_cast<llvm::StoreInst>(instruction)) {
      CheckAccess(*store, store->getPointerOperand(), store->getValueOperand()->getType(), store->getAlign(),
                  AccessKind::kWrite);
    } else if (auto* atomic = llvm::dyn_cast<llvm::AtomicRMWInst>(instruction)) {
      CheckAccess(*atomic, atomic->getPointerOperand(), atomic->getType(), atomic->getAlign(),
                  AccessKind::kAtomic);
      atomic->setSyncScopeID(llvm::SyncScope::System);
    } else if (auto* swap = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(instruction)) {
      CheckAccess(*swap, swap->getPointerOperand(), swap->getNewValOperand()->getType(), swap->getAlign(),
                  AccessKind::kAtomic);
      swap->setSyncScopeID(llvm::SyncScope::System);
    } else if (auto* call = llvm::dyn_cast<llvm::CallInst>(instruction)) {
      if (const auto* ptx = llvm::dyn_cast<llvm::InlineAsm>(call->getCalledOperand())) {
        Fail("the emulator has no inline PTX '{}'", ptx->getAsmString().str());
      }
      if (call->getCalledFunction() != nullptr &&
          call->getCalledFunction()->getName().starts_with("llvm.nvvm."))
        ReplaceIntrinsic(*call);
    }
  }
}

// Dynamic shared memory is whatever the running block has.
void ReplaceSharedMemory(llvm::GlobalVariable& variable) {
  if (!variable.isDeclaration())
    Fail("the emulator has only dynamic shared memory, not '{}'", variable.getName().str());
  llvm::convertUsersOfConstantsToInstructions({&variable});
  std::map<llvm::Function*, llvm::Value*> bases;
  for (llvm::Use& use : llvm::make_early_inc_range(variable.uses())) {
    llvm::Function* function = llvm::cast<llvm::Instruction>(use.getUser())->getFunction();
    llvm::IRBuilder<> b(&*function->getEntryBlock().begin());
    llvm::Value*& base = bases[function];
    if (base == nullptr)
      base = b.CreateAddrSpaceCast(
          b.CreateCall(function->getParent()->getOrInsertFunction(kSharedBaseName, b.getPtrTy())),
          variable.getType());
    use.set(base);
  }
  variable.eraseFromParent();
}

// Unpacks the parameters as the driver would.
void AddThreadFunction(llvm::Function& kernel) {
  kernel.setCallingConv(llvm::CallingConv::C);
  kernel.setLinkage(llvm::GlobalValue::InternalLinkage);
  llvm::IRBuilder<> b(kernel.getContext());
  llvm::Function* thread = llvm::Function::Create(
      llvm::FunctionType::get(b.getVoidTy(), {b.getPtrTy()}, false), llvm::GlobalValue::ExternalLinkage,
      kernel.getName() + kThreadSuffix, kernel.getParent());
  thread->addFnAttr(llvm::Attribute::NoUnwind);
  b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "", thread));
  std::vector<llvm::Value*> arguments;
  for (const llvm::Argument& parameter : kernel.args()) {
    llvm::Value* slot = b.CreateLoad(
        b.getPtrTy(), b.CreateConstGEP1_64(b.getPtrTy(), thread->getArg(0), parameter.getArgNo()));
    arguments.push_back(b.CreateLoad(parameter.getType(), slot));
  }
  b.CreateCall(&kernel, arguments);
  b.CreateRetVoid();
}

}  // namespace

void Retarget(const std::string& device_ir, llvm::Module& host) {
  const llvm::Triple triple = host.getTargetTriple();
  const llvm::DataLayout layout = host.getDataLayout();
  jit::FromText(device_ir)(host);
  host.setTargetTriple(triple);
  host.setDataLayout(layout);
  for (llvm::GlobalVariable& variable : llvm::make_early_inc_range(host.globals())) {
    if (variable.getAddressSpace() == kSharedSpace) ReplaceSharedMemory(variable);
  }
  std::vector<llvm::Function*> kernels;
  for (llvm::Function& function : host) {
    Instrument(function);
    for (const char* attribute : {"target-cpu", "target-features"}) function.removeFnAttr(attribute);
    if (function.getCallingConv() == llvm::CallingConv::PTX_Kernel) kernels.push_back(&function);
  }
  for (llvm::Function* kernel : kernels) AddThreadFunction(*kernel);
}

}  // namespace hone::emulator
