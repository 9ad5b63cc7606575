// The other programs that regression tracking runs.
#pragma once

#include <optional>

#include "results/benchmark_file.h"

namespace hone {

// A value for --benchmark_filter that picks just these.
std::string BenchmarkFilter(const std::vector<std::string>& names);

// Runs a shell command that starts Google Benchmark programs, on `names` or with none on all. It gives a file
// for each program that ran any, and at least one. Throws Error.
std::vector<BenchmarkFile> RunBenchmarkCommand(const std::string& command,
                                               const std::vector<std::string>& names);

// The last line of git's answer; nothing if it is absent or fails.
std::optional<std::string> AskGit(std::vector<std::string> arguments);

}  // namespace hone
