// The options with which a user's own compiler builds a configuration as hone does.
#pragma once

#include <optional>

#include "search_spaces/problem/problem.h"
#include "search_spaces/target.h"

namespace hone {

// What follows hone's defaults, -O3 -fno-math-errno for this machine's processor: for clang, or for CUDA
// nvcc. Nothing if the schedule has a pipeline of passes, which no
// option stands for. Throws Error unless the schedule is one of the problem's.
std::optional<std::vector<std::string>> BuildFlags(const Problem& problem, const Target& target,
                                                   const std::string& schedule);

}  // namespace hone
