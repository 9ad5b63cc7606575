// How parameters reach a user's source, its compiler and its launch.
#pragma once

#include <string>

#include "codegen/abi.h"
#include "search_spaces/problem/problem.h"

namespace hone {

// The parameters, and what Kernel Tuner adds if the problem is written for it.
Macros MacrosOf(const Problem& problem, const Configuration& configuration);

// A GPU kernel's, with the dynamic shared memory that the problem asks for.
LaunchShape ShapeOf(const LaunchFormulas& launch, const Configuration& configuration);

// Whether a parameter of this name sets an option of LLVM or MLIR.
bool IsCompilerKnob(std::string_view name);

// The problem's options with parameters substituted.
CompilerOptions OptionsOf(const Problem& problem, const Macros& macros);
// Those, with OpenMP if the source uses it, and less any that asks for the native processor: the target names
// it.
std::vector<std::string> CpuOptions(const Problem& problem, const Macros& macros);
bool NamesProcessor(const std::vector<std::string>& options);
// Less nvcc's for the host's code, and any that names a GPU.
CompilerOptions CudaOptions(const Problem& problem, const Macros& macros);

}  // namespace hone
