// What the JSON files of other tuning and benchmark tools have in common.
#pragma once

#include <string>

namespace hone {

// The file, gzipped or not, with each bare NaN or Infinity as 0, which is no time either. Throws Error past 1
// GiB.
std::string ReadForeignJson(const std::string& path);

// No unit means milliseconds. Throws Error.
double NanosecondsIn(const std::string& unit);

}  // namespace hone
