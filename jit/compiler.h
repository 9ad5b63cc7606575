// LLVM IR to object code.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "jit/machine.h"
#include "jit/options.h"

namespace hone::jit {

// Fills an empty module, which already has its triple and data layout.
using ModuleBuilder = std::function<void(llvm::Module&)>;

// A builder that parses textual IR. It throws Error, with the line, if that is malformed.
ModuleBuilder FromText(std::string ir);

std::string ToText(const llvm::Module& module);

// Thread-safe. Each thread that is compiling has an LLVMContext and a TargetMachine to itself, which
// later calls reuse.
class Compiler {
 public:
  Compiler();
  ~Compiler();
  Compiler(const Compiler&) = delete;
  Compiler& operator=(const Compiler&) = delete;

  // The same arguments give the same bytes. Throws Error.
  std::string Compile(const ModuleBuilder& build, const Machine& machine, const CompileOptions& options);

 private:
  class Workshop;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Workshop>> idle_;
};

}  // namespace hone::jit
