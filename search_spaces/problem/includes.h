#pragma once

#include <filesystem>
#include <vector>

#include "search_spaces/language/source.h"

namespace hone {

// The file, then every file beside it or in `folders` that any configuration could include: those that an
// #include or #define names, whatever #if it is under, and those in quotes in `mentions`. Throws Error.
std::vector<Source> ReadWithIncludes(const std::filesystem::path& path,
                                     const std::vector<std::string>& folders,
                                     const std::vector<std::string>& mentions);

}  // namespace hone
