#pragma once

#include <vector>

#include "search_spaces/language/source.h"
#include "search_spaces/language/syntax.h"

namespace hone {

// Every kernel in `source`; there is at least one. Throws SourceError.
std::vector<syntax::Kernel> Parse(const Source& source);

}  // namespace hone
