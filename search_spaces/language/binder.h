#pragma once

#include <map>
#include <string>

#include "search_spaces/language/source.h"
#include "search_spaces/language/syntax.h"
#include "search_spaces/program.h"

namespace hone {

// Sizes and parameters by name, as the user spelled their values.
using Settings = std::map<std::string, std::string>;

// A tensor as a caller has it.
struct Sighting {
  std::string type;  // empty for a plain number
  std::vector<int64_t> shape;
};

// Each size that is alone in a shape, and each type parameter that is not a default, from the first tensor
// that has it.
std::vector<std::pair<std::string, std::string>> InferSettings(const syntax::Kernel& kernel,
                                                               std::span<const Sighting> constants,
                                                               std::span<const Sighting> arguments);
// The sizes, and the parameters with no default, that have no setting.
std::vector<std::string> MissingSettings(const syntax::Kernel& kernel, const Settings& settings);

// Throws Error for a missing, unknown or bad setting, and SourceError for a fault in the kernel.
Program Bind(const Source& source, const syntax::Kernel& kernel, const Settings& settings);

}  // namespace hone
