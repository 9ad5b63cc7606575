#pragma once

#include <optional>
#include <string>

#include "search_spaces/reference/interpreter.h"

namespace hone {

// Describes the first element of `elements`, which holds `tensor`, that `expected` does not admit: its
// index, what was expected and what was found. Nothing if all are admitted.
std::optional<std::string> FindMismatch(const Tensor& tensor, const TensorValues& expected,
                                        const void* elements);

// The share of the elements that are finite and bounded tightly enough for a wrong one to be noticed.
double CheckableShare(const TensorValues& expected);

}  // namespace hone
