#pragma once

#include <map>
#include <string>

#include "search_spaces/language/source.h"
#include "search_spaces/language/syntax.h"
#include "search_spaces/program.h"

namespace hone {

// Sizes and parameters by name, as the user spelled their values.
using Settings = std::map<std::string, std::string>;

// Throws Error for a missing, unknown or bad setting, and SourceError for a fault in the kernel.
Program Bind(const Source& source, const syntax::Kernel& kernel, const Settings& settings);

}  // namespace hone
