// Which files a directive such as `#include STRING(tile_ ## SIZE.h)` could name, in any configuration.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace hone {

// Whether the preprocessor takes it as part of a name or a number.
bool InWord(char c);

// Every definition that each macro has anywhere: what follows its name in the #define.
using Definitions = std::map<std::string, std::set<std::string>, std::less<>>;

// Nothing is expanded, since that would take a run for each configuration. A name is either a string in one
// of the macros that `operands` reach, or is put together from their tokens; of the second kind, those are
// given that are files under one of `folders`.
std::set<std::string> ComputedNames(const std::set<std::string>& operands, const Definitions& definitions,
                                    const std::vector<std::filesystem::path>& folders);

}  // namespace hone
