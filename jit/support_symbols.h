#pragma once

#include <map>
#include <string>

namespace hone::jit {

// The library functions that LLVM's code generators call in place of instructions a CPU lacks.
std::map<std::string, void*> SupportSymbols();

}  // namespace hone::jit
