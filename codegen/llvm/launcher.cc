#include "codegen/llvm/launcher.h"

#include <llvm/IR/Module.h>

#include "codegen/abi.h"

namespace hone {

void EmitGpuLaunch(llvm::IRBuilder<>& builder, llvm::Value* launcher, KernelLaunch shape,
                   llvm::ArrayRef<llvm::Value*> arguments) {
  llvm::BasicBlock& entry = builder.GetInsertBlock()->getParent()->getEntryBlock();
  llvm::IRBuilder<> prologue(&entry, entry.begin());
  llvm::Type* pointer = builder.getPtrTy();
  llvm::Value* parameters = prologue.CreateAlloca(llvm::ArrayType::get(pointer, arguments.size()));
  for (size_t i = 0; i < arguments.size(); ++i) {
    // A kernel's bool parameter is a whole byte, 0 or 1.
    llvm::Value* value = arguments[i]->getType()->isIntegerTy(1)
                             ? builder.CreateZExt(arguments[i], builder.getInt8Ty())
                             : arguments[i];
    llvm::Value* slot = prologue.CreateAlloca(value->getType());
    builder.CreateStore(value, slot);
    builder.CreateStore(slot, builder.CreateConstGEP1_64(pointer, parameters, i));
  }
  llvm::Type* count = builder.getInt32Ty();
  builder.CreateCall(entry.getModule()->getOrInsertFunction(kGpuLaunchName, builder.getVoidTy(), pointer,
                                                            count, count, count, pointer),
                     {launcher, builder.getInt32(shape.kernel), builder.getInt32(shape.blocks),
                      builder.getInt32(shape.threads), parameters});
}

}  // namespace hone
