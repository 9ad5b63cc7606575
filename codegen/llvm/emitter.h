// Loop IR to LLVM IR. This header needs none of LLVM's.
#pragma once

#include "codegen/loop_ir/loop_ir.h"
#include "search_spaces/target.h"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace hone {

// Adds `function` to the module, with an internal function for each of its parallel loops.
void EmitFunction(const ir::Function& function, llvm::Module& module);

// The prelude for what EmitFunction writes: gives a body to an elementary function that it declared.
bool DefineForCpu(llvm::Function& function, const Target& target);

}  // namespace hone
