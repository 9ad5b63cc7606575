#pragma once

#include "results/extract/model.h"

namespace hone::model {

inline constexpr int64_t kMostFolded = 64;

// The numbers of a node's first output, if it is one of the operations that models compute shapes with.
// `count` is how many there are, and `inputs` has null for an absent one.
std::optional<std::vector<double>> Fold(const Node& node, const std::vector<const Value*>& inputs,
                                        int64_t count);

}  // namespace hone::model
