#include "codegen/llvm/emitter.h"

#include <llvm/IR/Module.h>

#include <array>

#include "codegen/abi.h"
#include "codegen/llvm/block_emitter.h"
#include "codegen/llvm/prelude.h"
#include "search_spaces/error.h"

namespace hone {
namespace {

// The arguments, the constants and the workspace. A task's closure holds the same three.
using Parameters = std::array<llvm::Value*, 3>;

llvm::Function* NewFunction(llvm::Module& module, const std::string& name,
                            llvm::ArrayRef<llvm::Type*> parameters, llvm::GlobalValue::LinkageTypes linkage) {
  auto* type = llvm::FunctionType::get(llvm::Type::getVoidTy(module.getContext()), parameters, false);
  llvm::Function* function = llvm::Function::Create(type, linkage, name, module);
  function->addFnAttr(llvm::Attribute::NoUnwind);
  return function;
}

class CpuEmitter : public BlockEmitter {
 public:
  // For the function itself.
  CpuEmitter(const ir::Function& function, llvm::Function& target)
      : BlockEmitter(function, target),
        parameters_{target.getArg(0), target.getArg(1), target.getArg(2)},
        task_(builder().getInt64(0)) {}

  // For the body of one of its parallel loops.
  CpuEmitter(const ir::Function& function, llvm::Function& target, int counter)
      : BlockEmitter(function, target), task_(target.getArg(1)) {
    for (size_t i = 0; i < parameters_.size(); ++i)
      parameters_[i] = LoadPointer(target.getArg(0), static_cast<int64_t>(i));
    SetCounter(counter, task_);
  }

 private:
  llvm::Value* LoadPointer(llvm::Value* array, int64_t position) {
    llvm::IRBuilder<>& b = prologue();
    return b.CreateLoad(b.getPtrTy(), b.CreateConstGEP1_64(b.getPtrTy(), array, position));
  }

  llvm::Value* LocateBuffer(const ir::Buffer& buffer) override {
    llvm::IRBuilder<>& b = prologue();
    if (buffer.place == ir::Place::kArgument) return LoadPointer(parameters_[0], buffer.position);
    llvm::Value* offset = b.getInt64(buffer.position);
    if (buffer.place == ir::Place::kThread) {
      offset = b.CreateAdd(b.CreateMul(task_, b.getInt64(function().thread_stride)),
                           b.getInt64(function().thread_offset + buffer.position));
    }
    return b.CreatePtrAdd(parameters_[buffer.place == ir::Place::kConstants ? 1 : 2], offset, buffer.name);
  }

  void Emit(const ir::Parallel& parallel) override {
    llvm::IRBuilder<>& b = builder();
    llvm::Module& module = *b.GetInsertBlock()->getModule();
    llvm::Function* task = NewFunction(module, function().name + ".task", {b.getPtrTy(), b.getInt64Ty()},
                                       llvm::GlobalValue::InternalLinkage);
    CpuEmitter(function(), *task, parallel.counter).EmitBody(parallel.body);

    llvm::Value* closure = prologue().CreateAlloca(llvm::ArrayType::get(b.getPtrTy(), parameters_.size()));
    for (size_t i = 0; i < parameters_.size(); ++i)
      b.CreateStore(parameters_[i], b.CreateConstGEP1_64(b.getPtrTy(), closure, i));
    b.CreateCall(module.getOrInsertFunction(kParallelForName, b.getVoidTy(), b.getPtrTy(), b.getPtrTy(),
                                            b.getInt64Ty()),
                 {task, closure, b.getInt64(parallel.tasks)});
  }

  Parameters parameters_{};
  llvm::Value* task_;
};

}  // namespace

void EmitFunction(const ir::Function& function, llvm::Module& module) {
  llvm::Type* pointer = llvm::PointerType::getUnqual(module.getContext());
  llvm::Function* target =
      NewFunction(module, function.name, {pointer, pointer, pointer}, llvm::GlobalValue::ExternalLinkage);
  CpuEmitter(function, *target).EmitBody(function.body);
}

bool DefineForCpu(llvm::Function& function, const Target& target) {
  return DefinePreludeFunction(function, /*scales=*/target.isa->vector_bytes == 64);
}

}  // namespace hone
