#pragma once

#include "jit/options.h"

namespace llvm {
class TargetMachine;
}

namespace hone::jit {

// Links the prelude, verifies the module and runs the passes, with the hooks around them. Throws Error.
void Optimize(llvm::Module& module, llvm::TargetMachine& machine, const CompileOptions& options);

}  // namespace hone::jit
