// The language's operations as LLVM instructions, for scalars and vectors alike.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <span>

#include "codegen/loop_ir/loop_ir.h"

namespace hone {

// f16 and bf16 are held as i16.
llvm::Type* LlvmType(llvm::LLVMContext& context, ir::Type type);

llvm::Value* EmitConstant(llvm::LLVMContext& context, ir::Type type, double value);

// `type` is that of the last operand. Elementary functions become calls that the prelude defines.
llvm::Value* EmitOperation(llvm::IRBuilder<>& builder, Op op, ScalarType type,
                           std::span<llvm::Value* const> operands);

// `from` is a type that values compute in, unless `to` is the one `from` computes in.
llvm::Value* EmitConversion(llvm::IRBuilder<>& builder, llvm::Value* value, ir::Type from, ScalarType to);

}  // namespace hone
