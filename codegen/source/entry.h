// The entry points of codegen/abi.h, for a user's own kernel. These throw Error if it does not fit its
// arguments.
#pragma once

#include "codegen/abi.h"
#include "codegen/plugins/plugin.h"
#include "search_spaces/problem/problem.h"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace hone {

// Where each const argument lies in the constants, and last their size, which is never 0: hone_prepare always
// runs.
std::vector<int64_t> ConstantOffsets(const Problem& problem);

std::optional<ScalarType> TypeOfMlir(std::string_view name);

// The entry calls `kernel`. `mlir` has its parameters as MLIR declared them, or is null.
void AddCallingEntry(llvm::Function& kernel, const Problem& problem,
                     const std::vector<plugin::Operand>* mlir);
// The entry launches GPU kernel 0.
void AddLaunchingEntry(llvm::Module& module, const Problem& problem, const LaunchShape& shape);
// It runs the module's constructors, and copies the const arguments to the constants, and with `to_variables`
// to the module's variables too.
void AddPrepare(llvm::Module& module, const Problem& problem, bool to_variables);

// Of a GPU's kernel, by the bytes of each.
void CheckParameters(const Problem& problem, const std::vector<int64_t>& bytes);
void CheckParameters(const Problem& problem, const llvm::Function& kernel);

}  // namespace hone
