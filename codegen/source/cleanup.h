// Keeps what a user's code leaves behind from reaching its caller.
#pragma once

namespace llvm {
class Function;
class IRBuilderBase;
class Module;
}  // namespace llvm

namespace hone {

// The JIT sets the variable of this name, and runs what is registered under its address when the code is
// released.
inline constexpr const char* kExitHandleName = "__dso_handle";

// Runs the module's constructors at `b`, and makes its destructors and atexit handlers register under that
// handle.
void StartUp(llvm::IRBuilderBase& b, llvm::Module& module);

// Makes `function`, which is one block, return with the floating-point mode that it was called in: rounding,
// flushing of subnormals, traps and the x87 unit's state. It costs nothing if the module cannot change those.
void KeepFloatMode(llvm::Function& function);

}  // namespace hone
