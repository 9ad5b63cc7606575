// The files that a compiler could read for a kernel, found without running one, so that a lookup is quick.
#pragma once

#include "search_spaces/language/source.h"
#include "search_spaces/problem/compiler_options.h"

namespace hone {

struct KernelFiles {
  std::vector<Source> files;  // the kernel's own is first
  std::string hash;           // of their contents, and of which names __has_include finds
};

// Every file outside the compiler's own folders that any configuration could read, whatever #if it is under.
// `options` are those of all configurations. Throws Error.
KernelFiles ReadWithIncludes(const std::filesystem::path& path, const CompilerOptions& options,
                             const Parameters& parameters);

}  // namespace hone
