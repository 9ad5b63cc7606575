// Kernels as a static library and a C header, which need no LLVM and no database.
#pragma once

#include "search_spaces/schedule.h"
#include "search_spaces/target.h"
#include "search_spaces/workload.h"

namespace hone {

struct ExportedLibrary {
  std::string archive;
  std::string header;
  std::vector<std::string> symbols;  // for each kernel
};

// `name` starts every symbol. Throws Error unless it is a C identifier.
ExportedLibrary Export(const std::string& name,
                       const std::vector<std::pair<const Workload*, Schedule>>& kernels,
                       const Target& target);

}  // namespace hone
