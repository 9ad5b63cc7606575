// What the JSON files of other tuning and benchmark tools have in common.
#pragma once

#include <optional>
#include <string>

namespace hone {

// The text with each bare NaN or Infinity as 0, which is no time either.
std::string ForeignJson(std::string text);
// The same of a file, gzipped or not. Throws Error past 1 GiB.
std::string ReadForeignJson(const std::string& path);

// In any letter case. Nothing if it is no unit of time.
std::optional<double> FindTimeUnit(const std::string& unit);
// Throws Error.
double NanosecondsIn(const std::string& unit);

}  // namespace hone
