// How parameters reach a user's source.
#pragma once

#include <map>
#include <string>

#include "search_spaces/problem/problem.h"

namespace hone {

// Each value's source text, by name.
using Macros = std::map<std::string, std::string>;
Macros MacrosOf(const Parameters& parameters, const Configuration& configuration);

// Whether a parameter of this name sets an option of LLVM or MLIR.
bool IsCompilerKnob(std::string_view name);

// Replaces each ${NAME}. With `bare`, also each NAME that is a word of its own in LLVM IR or MLIR, outside
// quotes.
std::string Substitute(std::string_view text, const Macros& macros, bool bare);

// The problem's options with parameters substituted.
std::vector<std::string> OptionsOf(const Problem& problem, const Macros& macros);

}  // namespace hone
