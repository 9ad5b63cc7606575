#pragma once

#include <memory>
#include <string>

#include "jit/machine.h"
#include "jit/options.h"

namespace llvm {
class TargetMachine;
}

namespace hone::jit {

// Throws Error for a triple or CPU that LLVM does not know.
std::unique_ptr<llvm::TargetMachine> CreateTargetMachine(const Machine& machine, Level level);

// An object file, or assembly text.
std::string GenerateCode(llvm::Module& module, llvm::TargetMachine& machine, const CompileOptions& options);

}  // namespace hone::jit
