// The commands under `hone db`.
#pragma once

#include "tuner/cli/arguments.h"

namespace hone {

ExitCode ListDatabase(const CommonArguments& common);
// With one file, from it to the database.
ExitCode DiffDatabases(const CommonArguments& common, const std::vector<std::string>& files);
ExitCode ShowCoverage(const CommonArguments& common);
ExitCode VerifyDatabase(const CommonArguments& common);

ExitCode MergeDatabases(const CommonArguments& common, const std::vector<std::string>& inputs);
ExitCode PublishDatabase(const CommonArguments& common, const std::string& output, bool force);
ExitCode DumpDatabase(const CommonArguments& common, const std::string& output);
ExitCode LoadDatabase(const CommonArguments& common, const std::string& input);

struct PruneArguments {
  std::string older_than = "30d";
  int64_t kept_schedules = 3;
};
ExitCode PruneDatabase(const CommonArguments& common, const PruneArguments& arguments);

struct MarkArguments {
  Mark::Kind kind = Mark::kPin;
  bool rolls_back = false;  // a ban that needs an earlier champion to go back to
  std::string hardware;     // the start of its id; empty for this machine's
  std::string schedule;     // empty for the champion, or for all that are marked
  std::string reason;
};
ExitCode MarkEntry(const CommonArguments& common, const MarkArguments& arguments);

}  // namespace hone
