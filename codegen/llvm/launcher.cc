#include "codegen/llvm/launcher.h"

#include <llvm/IR/Module.h>

#include <bit>

namespace hone {

llvm::Value* EmitTensorMap(llvm::IRBuilder<>& builder, llvm::Value* launcher, llvm::Value* tensor,
                           const TensorMapShape& shape) {
  llvm::BasicBlock& entry = builder.GetInsertBlock()->getParent()->getEntryBlock();
  llvm::Module& module = *entry.getModule();
  const auto words = std::bit_cast<std::array<uint64_t, sizeof shape / 8>>(shape);
  llvm::Constant* bytes = llvm::ConstantDataArray::get(builder.getContext(), words);
  llvm::Type* type = llvm::ArrayType::get(builder.getInt64Ty(), kTensorMapBytes / 8);
  llvm::AllocaInst* map = llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
  map->setAlignment(llvm::Align(kBufferAlignment));
  llvm::Type* pointer = builder.getPtrTy();
  builder.CreateCall(
      module.getOrInsertFunction(kGpuMapName, builder.getVoidTy(), pointer, pointer, pointer, pointer),
      {launcher, map, tensor,
       new llvm::GlobalVariable(module, bytes->getType(), true, llvm::GlobalValue::PrivateLinkage, bytes)});
  return builder.CreateLoad(type, map);
}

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
