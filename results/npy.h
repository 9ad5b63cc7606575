// NumPy's .npy files, format versions 1 to 3.
#pragma once

#include <string>

#include "search_spaces/program.h"

namespace hone {

// Fills `elements` with `tensor`, row-major, from a file in either order and either byte order. Throws
// Error unless the file has the tensor's shape and type. NumPy has no bf16, so for that type the file
// may also hold the bit patterns, as two-byte void or uint16, or f32 values within its range, which are
// rounded.
// With `any_shape`, only the number of elements must agree.
void ReadNpy(const std::string& path, const Tensor& tensor, char* elements, bool any_shape = false);

// It writes as WriteFile does. bf16 is written as f32, which holds it exactly.
void WriteNpy(const std::string& path, const Tensor& tensor, const char* elements);

}  // namespace hone
