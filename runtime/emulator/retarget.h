#pragma once

#include <string>

namespace llvm {
class Module;
}

namespace hone::emulator {

// After a kernel's name, it names the function that runs one of its threads.
inline constexpr const char* kThreadSuffix = ".thread";

// Parses an NVPTX module into `host`, an empty module for this machine. Its NVVM intrinsics become calls
// of the functions of instructions.h, and each access to global or shared memory is checked first.
// Throws Error, naming any intrinsic or inline PTX that the emulator lacks.
void Retarget(const std::string& device_ir, llvm::Module& host);

}  // namespace hone::emulator
