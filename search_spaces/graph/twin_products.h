#pragma once

#include <vector>

#include "search_spaces/program.h"

namespace hone {

// The program's definitions, in which a product that is written more than once, whatever its indices are
// called, is fused only into sums. Otherwise `x[n] * c - max[j](x[j] * c)` would subtract a rounded product
// from an exact one, and need not be 0 at the maximum.
std::vector<Definition> KeepTwinProductsRounded(const Program& program);

}  // namespace hone
