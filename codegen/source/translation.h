// One configuration of a user's own source, to LLVM IR or PTX with the entry points of codegen/abi.h.
#pragma once

#include <functional>

#include "codegen/abi.h"
#include "codegen/source/substitution.h"
#include "search_spaces/target.h"

namespace llvm {
class Module;
}

namespace hone {

// Its functions fill empty modules. They refer to the problem, and throw Error.
struct Translation {
  std::function<void(llvm::Module&)> host;
  std::function<void(llvm::Module&)> device;  // empty on a CPU, and if there is `ptx` already
  std::string ptx;
  std::string ptx_kernel;
  std::vector<int64_t> shared_bytes;  // of each GPU kernel
  std::vector<std::string> libraries;
};

// Throws Error if the language does not suit the target, or its compiler is missing.
void RequireToolchain(const Problem& problem, const Target& target);

// Throws Error with the compiler's messages.
Translation Translate(const Problem& problem, const Configuration& configuration, const Target& target);

}  // namespace hone
