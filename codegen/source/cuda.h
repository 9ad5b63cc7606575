// CUDA C++, and the parts of NVIDIA's toolkit that it needs. The toolkit is found at run time.
#pragma once

#include "codegen/plugins/plugin.h"
#include "codegen/source/substitution.h"

namespace hone {

// What NVRTC has built in, for clang.
std::string_view CudaPrelude();

// Stand-ins, by name, for the host's headers that kernel files tend to include.
std::vector<plugin::File> StandInHeaders();

// Throws Error, saying what to install.
void RequireNvrtc();
std::string FindLibdevice();

struct Ptx {
  std::string text;
  std::string kernel;  // its name in the text
  std::vector<int64_t> parameter_bytes;
};
// `text` stands for the problem's first file. Throws Error with the compiler's messages.
Ptx CompileWithNvrtc(const Problem& problem, const std::string& text, const Macros& macros,
                     const CompilerOptions& given, int arch);

}  // namespace hone
