#pragma once

#include <string>
#include <string_view>

namespace hone {

// `text` with each absolute path in it cut down to the file's name, since a report is passed around and its
// folders name users and projects. It may be a workload, a benchmark's name or a compiler's message.
std::string WithoutAbsolutePaths(std::string_view text);

}  // namespace hone
