#pragma once

#include <string_view>

namespace hone {

// The .hone files of this folder, one after another, embedded by the build.
std::string_view BuiltinText();

}  // namespace hone
