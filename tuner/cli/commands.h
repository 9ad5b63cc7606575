// Each command prints its result and returns an exit code, or throws Error.
#pragma once

#include "tuner/cli/arguments.h"
#include "tuner/search/workload_tuner.h"

namespace hone {

struct TuneArguments {
  SearchOptions search;
  std::optional<std::string> budget;
  std::optional<std::string> timeout;
  int64_t memory_limit_mib = 0;
  std::string job;
  std::string shard;  // I/N
  bool revalidates = false;
  std::string t4;
};
ExitCode Tune(const CommonArguments& common, const TuneArguments& arguments);
ExitCode ExitCodeOf(const std::vector<TuneResult>& results);

ExitCode Lookup(const CommonArguments& common, bool only_flags);

void WriteT4(const std::string& path, const std::vector<Trial>& trials);
// With `t4`, it writes that file instead.
ExitCode ListTrials(const CommonArguments& common, const std::string& t4);

struct RunArguments {
  std::vector<std::string> inputs;  // NAME=FILE
  std::vector<std::string> outputs;
  std::string via;  // for an MLIR file
};
ExitCode RunKernel(const CommonArguments& common, const RunArguments& arguments);

struct ShowArguments {
  std::string form;  // empty for loops, or where there are none LLVM IR or PTX
  std::optional<std::string> schedule;
};
ExitCode Show(const CommonArguments& common, const ShowArguments& arguments);

ExitCode DescribeSpace(const CommonArguments& common);

struct ReplayArguments {
  std::string file;
  int seeds = 1;
  SearchOptions search{.max_trials = 200};
};
ExitCode ReplayRecording(const CommonArguments& common, const ReplayArguments& arguments);

struct ExportArguments {
  std::string folder;
  std::string name = "kernels";
};
ExitCode ExportKernels(const CommonArguments& common, const ExportArguments& arguments);

struct SubmitArguments {
  std::vector<std::string> partitions;
  int64_t shards = 1;
  std::string budget;
  std::string folder = "hone-runs";
  std::string output;
  std::vector<std::string> sbatch_options;
  bool waits = false;
};
ExitCode Submit(const CommonArguments& common, const SubmitArguments& arguments);

struct ExtractArguments {
  std::string file;
  std::vector<std::string> settings;
  std::string output;
};
ExitCode ExtractSuite(const CommonArguments& common, const ExtractArguments& arguments);

ExitCode Doctor(const CommonArguments& common);

struct ReportArguments {
  std::string output;
  std::string since = "1d";
};
ExitCode WriteReport(const CommonArguments& common, const ReportArguments& arguments);

}  // namespace hone
