#pragma once

#include <vector>

#include "search_spaces/language/integer_ranges.h"
#include "search_spaces/language/scope.h"

namespace hone {

// Types one statement, finds the extents of its indices and proves its accesses in range. `shape` is the
// declared shape of an output, or null for a temporary. The result's `tensor` is left for the caller.
// `integers` learns which values are meant to wrap.
Definition BindStatement(const syntax::Statement& statement, const std::vector<int64_t>* shape,
                         const std::vector<Tensor>& tensors, ScalarType widest_float, Scope& scope,
                         IntegerRanges& integers);

}  // namespace hone
