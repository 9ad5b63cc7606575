#include "codegen/llvm/launcher.h"

#include <llvm/IR/Module.h>

namespace hone {
namespace {

// The address of an array of the values, which are all of one size.
llvm::Value* OnStack(llvm::IRBuilder<>& builder, llvm::ArrayRef<llvm::Value*> values) {
  llvm::BasicBlock& entry = builder.GetInsertBlock()->getParent()->getEntryBlock();
  llvm::Type* type = values.empty() ? builder.getPtrTy() : values[0]->getType();
  llvm::Value* array =
      llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(llvm::ArrayType::get(type, values.size()));
  for (size_t i = 0; i < values.size(); ++i)
    builder.CreateStore(values[i], builder.CreateConstGEP1_64(type, array, i));
  return array;
}

}  // namespace

ShapeValues ConstantShape(llvm::IRBuilder<>& builder, const LaunchShape& shape) {
  ShapeValues values;
  for (const int64_t count : llvm::concat<const int64_t>(shape.blocks, shape.threads))
    values.push_back(builder.getInt64(count));
  values.push_back(builder.getInt64(shape.shared_bytes));
  return values;
}

void EmitPackedLaunch(llvm::IRBuilder<>& builder, llvm::Value* launcher, int kernel, const ShapeValues& shape,
                      llvm::ArrayRef<llvm::Value*> addresses) {
  ShapeValues wide;
  for (llvm::Value* count : shape) wide.push_back(builder.CreateSExt(count, builder.getInt64Ty()));
  llvm::Type* pointer = builder.getPtrTy();
  builder.CreateCall(
      builder.GetInsertBlock()->getModule()->getOrInsertFunction(kGpuLaunchName, builder.getVoidTy(), pointer,
                                                                 builder.getInt32Ty(), pointer, pointer),
      {launcher, builder.getInt32(kernel), OnStack(builder, wide), OnStack(builder, addresses)});
}

void EmitGpuLaunch(llvm::IRBuilder<>& builder, llvm::Value* launcher, int kernel, const ShapeValues& shape,
                   llvm::ArrayRef<llvm::Value*> arguments) {
  std::vector<llvm::Value*> addresses;
  for (llvm::Value* value : arguments) {
    // A kernel's bool parameter is a whole byte, 0 or 1.
    if (value->getType()->isIntegerTy(1)) value = builder.CreateZExt(value, builder.getInt8Ty());
    addresses.push_back(OnStack(builder, value));
  }
  EmitPackedLaunch(builder, launcher, kernel, shape, addresses);
}

}  // namespace hone
