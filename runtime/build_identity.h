#pragma once

#include <string_view>

namespace hone {

// hone's version, LLVM's, and a hash of every source that decides what code a schedule becomes.
std::string_view CompilerIdentity();

}  // namespace hone
