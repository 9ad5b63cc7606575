#include <nlohmann/json.hpp>

#include "results/extract/extraction.h"
#include "results/files.h"
#include "results/overwrite_guard.h"
#include "search_spaces/text.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/output.h"

namespace hone {

ExitCode ExtractSuite(const CommonArguments& common, const ExtractArguments& arguments) {
  NoteInput(arguments.file);
  if (!arguments.output.empty()) {
    if (!IsSuite(arguments.output)) Fail("-o {}: a suite's name ends in .suite", arguments.output);
    CheckOutput(arguments.output);
  }
  const std::vector<std::string> words = SplitWords(Join(arguments.settings, " "));
  const auto [workloads, left_out] = Extract(arguments.file, ReadSettings(words));
  std::string suite =
      Printable(fmt::format("# From {}{}{}", std::filesystem::path(arguments.file).filename().string(),
                            words.empty() ? "" : " ", Join(words, " "))) +
      "\n";
  Json listed = Json::array();
  for (const auto& [workload, weight] : workloads) {
    suite += weight == 1 ? workload + "\n" : fmt::format("{} weight={}\n", workload, weight);
    listed.push_back({{"workload", workload}, {"weight", weight}});
  }
  std::vector<std::string> counts;
  for (const auto& [what, count] : left_out) counts.push_back(Printable(fmt::format("{} x {}", count, what)));
  if (!counts.empty()) suite += fmt::format("# Left out: {}\n", Join(counts));
  if (workloads.empty())
    Fail("{} has nothing that a built-in kernel computes{}{}", arguments.file,
         counts.empty() ? "" : "; it has ", Join(counts));

  if (!arguments.output.empty()) WriteFile(arguments.output, suite);
  if (common.json) {
    PrintJson({{"workloads", listed}, {"left_out", left_out}});
  } else if (arguments.output.empty()) {
    fmt::print("{}", suite);
  } else {
    fmt::print("wrote {} workloads to {}\nleft out: {}\n", workloads.size(), Printable(arguments.output),
               counts.empty() ? "nothing" : Join(counts));
  }
  return kDone;
}

}  // namespace hone
