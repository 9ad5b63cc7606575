#pragma once

#include <cstdint>
#include <string>

namespace llvm {
class Module;
}

namespace hone::emulator {

// After a kernel's name, it names the function that runs one of its threads.
inline constexpr const char* kThreadSuffix = ".thread";

// What a retargeted module says of its memory, in a constant of this name.
inline constexpr const char* kLayoutName = "hone_emulator_layout";
struct Variable {
  const char* name;  // empty for a constant
  char* address;
  size_t bytes;
};
struct Layout {
  int64_t static_shared_bytes;  // dynamic shared memory follows it
  const Variable* variables;
  size_t count;
};

// Parses an NVPTX module into `host`, an empty module for this machine. Its NVVM intrinsics become calls
// of the functions of instructions.h, and each access to memory is checked first.
// Throws Error, naming any intrinsic or inline PTX that the emulator lacks.
void Retarget(const std::string& device_ir, llvm::Module& host);

}  // namespace hone::emulator
