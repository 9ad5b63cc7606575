#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "search_spaces/workload.h"

namespace hone {

struct SuiteEntry {
  Workload workload;
  double weight = 1;  // how often the workload runs
};

// Workloads in the order written. One that occurs twice is listed once, with the weights added.
using Suite = std::vector<SuiteEntry>;

// Sees each workload as it is loaded, also one that repeats another from a different file.
using OnLoad = std::function<void(const Workload&)>;

// Reads .suite files into one suite. Throws Error, with the file and line.
Suite ReadSuites(const std::vector<std::string>& paths, const OnLoad& on_load = {});

// The workloads of shard `number` of `count`, in the suite's order. Shards have about equal estimated costs,
// and depend only on the set of workloads.
Suite ShardOf(const Suite& suite, int64_t number, int64_t count);
// The same for any order or spelling of the workloads.
std::string SuiteIdentity(const Suite& suite);

// One line of a suite: a workload that may have value lists and a weight.
Suite ExpandWorkloads(const std::vector<std::string>& words, const OnLoad& on_load = {});

// The line that a suite in any folder reads back as this one workload, up to the number of its weight.
// Nothing if no line can say it, as for a path with a line break, or a file that is gone.
std::optional<std::string> SuiteLineBeforeWeight(const WorkloadSpec& spec);

}  // namespace hone
