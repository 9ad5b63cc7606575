// Elementary functions as LLVM IR, for any number of f32 or f64 lanes, within 4 ulp. They need no libm.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <string_view>

namespace hone {

// Calls "hone.NAME.TYPE", such as hone.exp.v16f32. NAME is exp, log, tanh, erf, sin, cos, pow or decay.
llvm::Value* CallPrelude(llvm::IRBuilder<>& builder, std::string_view name,
                         llvm::ArrayRef<llvm::Value*> operands);

bool IsForGpu(const llvm::IRBuilder<>& builder);

// x * y + z, rounded once; or twice, throughout a module for which ForbidFusing was called. Left to itself,
// LLVM would fuse where it folds constants, even for a target that cannot, and give one value two results.
llvm::Value* EmitMultiplyAdd(llvm::IRBuilder<>& builder, llvm::Value* x, llvm::Value* y, llvm::Value* z);
void ForbidFusing(llvm::Module& module);

// A jit::Prelude for those names. `scales` says that the target is x86 with AVX-512, which has an
// instruction that multiplies by a power of two.
bool DefinePreludeFunction(llvm::Function& function, bool scales);

}  // namespace hone
