// Files that the build puts inside the program.
#pragma once

#include <string_view>

namespace hone {

// The static library of runtime/export, and its header.
std::string_view ExportRuntimeArchive();
std::string_view ExportRuntimeHeader();

}  // namespace hone
