// The commands that track regressions.
#pragma once

#include "tuner/cli/arguments.h"

namespace hone {

struct TrackingArguments {
  std::vector<std::string> operands;  // files, commands or benchmarks
  std::optional<std::string> branch;
  std::string machine;
  std::vector<std::string> thresholds;

  std::string commit;
  int64_t time = -1;
  std::string rerun;
  std::string reason;
  bool next = false;
  bool runs = false;
  std::string budget = "10m";

  std::string format = "table";
  std::string markdown;
  std::string junit;
};

ExitCode RunBenchmarks(const CommonArguments& common, std::vector<char*> flags);
ExitCode RecordRun(const CommonArguments& common, const TrackingArguments& arguments);
ExitCode CheckRun(const CommonArguments& common, const TrackingArguments& arguments);
ExitCode AcceptChange(const CommonArguments& common, const TrackingArguments& arguments);
ExitCode CompareRuns(const CommonArguments& common, const TrackingArguments& arguments);
ExitCode ShowHistory(const CommonArguments& common, const TrackingArguments& arguments);

}  // namespace hone
