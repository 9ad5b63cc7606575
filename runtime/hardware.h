// Finds out what this process runs on.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

#include "runtime/core/affinity.h"
#include "search_spaces/target.h"

namespace hone {

// `root` holds proc/ and sys/. CPU quotas of the process's cgroups, version 1 or 2, lower `allowed_cpus`.
Hardware DescribeHardware(const std::filesystem::path& root, const std::vector<int>& allowed_cpus);

// Physical memory, or the cgroups' limit if that is lower.
int64_t UsableMemoryBytes(const std::filesystem::path& root = "/");

// Throws Error, naming `purpose`, if `bytes` is more than this process may use.
void RequireMemory(double bytes, std::string_view purpose);

// This machine, as it was when first asked.
const Hardware& HostHardware();

// `text` resolved for this machine. Throws Error.
Target HostTarget(std::string_view text);

}  // namespace hone
