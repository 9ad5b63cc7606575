#pragma once

#include "codegen/plugins/plugin.h"
#include "search_spaces/problem/problem.h"

namespace hone {

// Throws Error, saying what to install, if the language needs a front end that cannot be loaded.
void RequireFrontEnd(Language language);

// Throws Error with the compiler's messages.
plugin::Reply RunFrontEnd(Language language, const plugin::Request& request);

// A problem with no parameters that calls a function of an MLIR file: `function`, or else main, or else the
// only public one. Its arguments are arg0 and on, which start as zeros, and then any result.
Problem ProblemOfMlir(const Source& file, const std::string& function, bool via_spirv, bool& launches);

}  // namespace hone
