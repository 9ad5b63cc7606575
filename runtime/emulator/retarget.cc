#include "runtime/emulator/retarget.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/ReplaceConstant.h>

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>
#include <map>

#include "jit/compiler.h"
#include "runtime/emulator/instructions.h"
#include "search_spaces/arithmetic.h"

namespace hone::emulator {
namespace {

constexpr int64_t kDynamicAlignment = 16;

std::vector<llvm::Instruction*> Instructions(llvm::Function& function) {
  std::vector<llvm::Instruction*> all;
  for (llvm::Instruction& instruction : llvm::instructions(function)) all.push_back(&instruction);
  return all;
}

void CheckBytes(llvm::Instruction& access, llvm::Value* pointer, llvm::Value* bytes, llvm::Align alignment,
                AccessKind kind) {
  if (llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(pointer))) return;
  llvm::IRBuilder<> b(&access);
  llvm::Value* value = b.getInt64(0);
  if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&access)) {
    const uint64_t bits = store->getValueOperand()->getType()->getPrimitiveSizeInBits();
    if (bits > 0 && bits <= 64) {
      kind = AccessKind::kKnownWrite;
      value = b.CreateZExt(b.CreateBitCast(store->getValueOperand(), b.getIntNTy(bits)), b.getInt64Ty());
    }
  }
  llvm::Type* number = b.getInt32Ty();
  b.CreateCall(access.getModule()->getOrInsertFunction(kCheckName, b.getVoidTy(), b.getPtrTy(), number,
                                                       number, number, number, b.getInt64Ty()),
               {b.CreateAddrSpaceCast(pointer, b.getPtrTy()),
                b.getInt32(pointer->getType()->getPointerAddressSpace()), b.CreateZExtOrTrunc(bytes, number),
                b.getInt32(alignment.value()), b.getInt32(static_cast<int>(kind)), value});
}

void CheckAccess(llvm::Instruction& access, llvm::Value* pointer, llvm::Type* type, llvm::Align alignment,
                 AccessKind kind) {
  CheckBytes(access, pointer,
             llvm::IRBuilder<>(&access).getInt32(access.getDataLayout().getTypeStoreSize(type)), alignment,
             kind);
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
    } else if (auto* fill = llvm::dyn_cast<llvm::MemIntrinsic>(instruction)) {
      CheckBytes(*fill, fill->getRawDest(), fill->getLength(), llvm::Align(), AccessKind::kWrite);
      if (auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(fill))
        CheckBytes(*copy, copy->getRawSource(), copy->getLength(), llvm::Align(), AccessKind::kRead);
    } else if (auto* fence = llvm::dyn_cast<llvm::FenceInst>(instruction)) {
      fence->eraseFromParent();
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

// Shared memory is whatever the running block has.
void ReplaceSharedMemory(llvm::GlobalVariable& variable, int64_t offset) {
  llvm::convertUsersOfConstantsToInstructions({&variable});
  std::map<llvm::Function*, llvm::Value*> bases;
  for (llvm::Use& use : llvm::make_early_inc_range(variable.uses())) {
    llvm::Function* function = llvm::cast<llvm::Instruction>(use.getUser())->getFunction();
    llvm::IRBuilder<> b(&*function->getEntryBlock().begin());
    llvm::Value*& base = bases[function];
    if (base == nullptr)
      base = b.CreateAddrSpaceCast(
          b.CreateConstGEP1_64(
              b.getInt8Ty(),
              b.CreateCall(function->getParent()->getOrInsertFunction(kSharedBaseName, b.getPtrTy())),
              offset),
          variable.getType());
    use.set(base);
  }
  variable.replaceAllUsesWith(llvm::PoisonValue::get(variable.getType()));
  variable.eraseFromParent();
}

void LayOutVariables(llvm::Module& module) {
  llvm::IRBuilder<> b(module.getContext());
  const auto constant = [&](llvm::Constant* value, const char* name = nullptr) {
    return new llvm::GlobalVariable(
        module, value->getType(), /*isConstant=*/true,
        name != nullptr ? llvm::GlobalValue::ExternalLinkage : llvm::GlobalValue::PrivateLinkage, value,
        name != nullptr ? name : "");
  };
  std::vector<llvm::GlobalVariable*> variables;
  for (llvm::GlobalVariable& variable : module.globals()) {
    if (!variable.getName().starts_with("llvm.")) variables.push_back(&variable);
  }
  std::ranges::stable_sort(variables, {}, &llvm::GlobalVariable::isDeclaration);
  int64_t static_bytes = 0;
  std::vector<llvm::Constant*> listed;
  for (llvm::GlobalVariable* variable : variables) {
    const int64_t bytes =
        variable->isDeclaration() ? 0 : module.getDataLayout().getTypeAllocSize(variable->getValueType());
    if (variable->getAddressSpace() == kSharedSpace) {
      const int64_t offset =
          RoundUp(static_bytes, variable->isDeclaration()
                                    ? kDynamicAlignment
                                    : module.getDataLayout().getPreferredAlign(variable).value());
      static_bytes = offset + bytes;
      ReplaceSharedMemory(*variable, offset);
      continue;
    }
    // A __constant__ variable is written only from outside.
    if (variable->isExternallyInitialized()) variable->setConstant(false);
    listed.push_back(llvm::ConstantStruct::getAnon(
        {constant(llvm::ConstantDataArray::getString(module.getContext(),
                                                     variable->isConstant() ? "" : variable->getName())),
         llvm::ConstantExpr::getPointerBitCastOrAddrSpaceCast(variable, b.getPtrTy()), b.getInt64(bytes)}));
  }
  constant(
      llvm::ConstantStruct::getAnon({b.getInt64(static_bytes),
                                     constant(llvm::ConstantStruct::getAnon(module.getContext(), listed)),
                                     b.getInt64(listed.size())}),
      kLayoutName);
}

// The C library stands in for libdevice, but its vprintf is another function.
void RenameLibraryFunction(llvm::Function& function) {
  llvm::StringRef name = function.getName();
  if (name == "vprintf") return function.setName(kPrintName);
  if (!name.consume_front("__nv_fast_") && !name.consume_front("__nv_")) return;
  function.replaceAllUsesWith(
      function.getParent()->getOrInsertFunction(name, function.getFunctionType()).getCallee());
}

llvm::Value* CopyOf(llvm::IRBuilder<>& b, llvm::Value* address, const llvm::Argument& parameter) {
  llvm::AllocaInst* copy = b.CreateAlloca(parameter.getParamByValType());
  copy->setAlignment(llvm::Align(kDynamicAlignment));
  b.CreateStore(b.CreateAlignedLoad(parameter.getParamByValType(), address, llvm::Align()), copy);
  return copy;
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
    // The value's address may be aligned only to its parts.
    arguments.push_back(parameter.hasByValAttr()
                            ? CopyOf(b, slot, parameter)
                            : b.CreateAlignedLoad(parameter.getType(), slot, llvm::Align()));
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
  LayOutVariables(host);
  std::vector<llvm::Function*> kernels;
  for (llvm::Function& function : host) {
    function.isDeclaration() ? RenameLibraryFunction(function) : Instrument(function);
    for (const char* attribute : {"target-cpu", "target-features"}) function.removeFnAttr(attribute);
    if (function.getCallingConv() == llvm::CallingConv::PTX_Kernel) kernels.push_back(&function);
  }
  for (llvm::Function* kernel : kernels) AddThreadFunction(*kernel);
}

}  // namespace hone::emulator
