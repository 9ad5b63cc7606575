// Where the path of an output leads.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace hone {

struct Destination {
  std::filesystem::path path;  // absolute, with links followed, even to a file that does not exist yet
  // A pipe, a device, or a file that is open already, as behind /dev/stdout: it is added to, never replaced.
  bool is_stream = false;
  std::optional<int> descriptor;  // if this process has it open
};

// Throws Error.
Destination Locate(const std::string& path);

// By any spelling, symbolic link or hard link. They need not exist yet.
bool AreSameFile(const std::string& first, const std::string& second);

}  // namespace hone
