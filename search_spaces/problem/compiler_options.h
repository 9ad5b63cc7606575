// A problem's CompilerOptions, with one spelling for each that names a macro or a path.
#pragma once

#include <filesystem>

#include "search_spaces/problem/parameters.h"

namespace hone {

struct CompilerOption {
  enum class Kind : uint8_t {
    kOther,  // all of it is in `flag`
    kDefine,
    kUndefine,
    kHeader,  // included before the source
    kHeaderFolder,
    kSystemRoot,
    kDataFile,  // such as a profile
    kLibrary,
    kLibraryFolder,
  };

  Kind kind = Kind::kOther;
  std::string flag;
  std::string value;
};
using CompilerOptions = std::vector<CompilerOption>;

// Throws Error if the last word lacks its value.
CompilerOptions ParseOptions(std::span<const std::string> words);

// With each ${NAME} replaced, and paths taken from `folder`. A ${NAME} that stands alone may hold any number
// of options. Throws Error.
CompilerOptions Instantiate(const CompilerOptions& options, const Macros& macros,
                            const std::filesystem::path& folder);

// All that Instantiate gives for any configuration. Throws Error.
CompilerOptions EveryInstance(const CompilerOptions& options, const Parameters& parameters,
                              const std::filesystem::path& folder);

// As clang and GCC take them.
std::vector<std::string> Spell(const CompilerOptions& options);

}  // namespace hone
