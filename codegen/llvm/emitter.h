// Loop IR to LLVM IR. This header needs none of LLVM's.
#pragma once

#include "codegen/loop_ir/loop_ir.h"
#include "search_spaces/target.h"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace hone {

// Adds `function` to a module for the host, with an internal function for each of its parallel loops, and
// a call of hone_gpu_launch for each of its launches.
void EmitFunction(const ir::Function& function, llvm::Module& module);

// Adds a kernel for each of the function's launches to a module for NVPTX.
void EmitGpuKernels(const ir::Function& function, llvm::Module& module);

// The prelude for both: gives a body to an elementary function that they declared.
bool DefineElementary(llvm::Function& function, const Target& target);

}  // namespace hone
