#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace hone::jit {

enum class Level : uint8_t { kO0, kO1, kO2, kO3, kSize };

// Flags added to every floating-point instruction.
struct FastMath {
  bool contract = false;
  bool reassociate = false;
  bool reciprocal = false;
  bool no_nans = false;
  bool no_infinities = false;
  bool no_signed_zeros = false;
  bool approximate_functions = false;
};

// Each is called on the compiling thread, if set.
struct Hooks {
  std::function<void(llvm::Module&)> before_optimization;
  std::function<void(llvm::Module&)> after_optimization;
  std::function<void(std::string_view code)> after_code_generation;
  std::function<void(std::string_view name)> before_pass;  // a log of the passes run
};

// Gives `function`, which the module declares, a body and returns true; or returns false if the name
// is not the prelude's. Those bodies are inlined into their callers, unless marked noinline.
using Prelude = std::function<bool(llvm::Function& function)>;

struct CompileOptions {
  Level level = Level::kO2;  // of the standard pipeline and of code generation
  std::string passes;        // in the syntax of `opt -passes`; replaces the standard pipeline
  bool loop_vectorizer = true;
  bool slp_vectorizer = true;
  bool loop_unrolling = true;
  // Loop unrolling and interleaving, strength reduction, instruction scheduling and the like. Code that
  // is already unrolled and in a good order compiles much faster without them.
  bool expensive_passes = true;
  FastMath fast_math;
  Prelude prelude;
  Hooks hooks;
  bool assembly = false;       // emit text, not an object
  bool generates_code = true;  // else only the hooks see the result
};

}  // namespace hone::jit
