#pragma once

#include <string>
#include <string_view>

namespace hone {

// Those of `features`, LLVM's names with commas between, that this processor or its system lacks, in the same
// form. Features that no generated code uses are ignored.
std::string MissingCpuFeatures(std::string_view features);

}  // namespace hone
