// T4, the results format that Kernel Tuner and KTT share.
#pragma once

#include <span>
#include <string>

#include "results/records.h"

namespace hone {

// A result for each schedule, from its last trial, with times in milliseconds. A duplicate has that of its
// code.
std::string ToT4(std::span<const Trial> trials);

}  // namespace hone
