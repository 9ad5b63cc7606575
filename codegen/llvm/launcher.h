#pragma once

#include <llvm/IR/IRBuilder.h>

#include "codegen/abi.h"

namespace hone {

// The fields of a LaunchShape, in order, as integers of any width.
using ShapeValues = std::vector<llvm::Value*>;
ShapeValues ConstantShape(llvm::IRBuilder<>& builder, const LaunchShape& shape);

// Calls hone_gpu_launch. `addresses` has that of each parameter's value.
void EmitPackedLaunch(llvm::IRBuilder<>& builder, llvm::Value* launcher, int kernel, const ShapeValues& shape,
                      llvm::ArrayRef<llvm::Value*> addresses);

// The same for values. An argument is a pointer, a bool, an integer of 8 to 64 bits, or any float. They live
// on the stack, and the driver copies them during the call, so a launch can be captured in a graph.
void EmitGpuLaunch(llvm::IRBuilder<>& builder, llvm::Value* launcher, int kernel, const ShapeValues& shape,
                   llvm::ArrayRef<llvm::Value*> arguments);

}  // namespace hone
