#pragma once

#include "runtime/aligned_buffer.h"
#include "search_spaces/problem/problem.h"

namespace hone {

// The tensor's elements. Random ones follow from the fill's seed, or else from `seed`. Throws Error.
AlignedBuffer MakeFilled(const Tensor& tensor, const Fill& fill, uint64_t seed);

}  // namespace hone
