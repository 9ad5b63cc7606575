#include <nlohmann/json.hpp>

#include "results/files.h"
#include "results/overwrite_guard.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/output.h"
#include "tuner/export/export_target.h"
#include "tuner/export/exporter.h"

namespace hone {

ExitCode ExportKernels(const CommonArguments& common, const ExportArguments& arguments) {
  const Suite suite = ReadWorkloads(common);
  const ExportTarget export_target(common.target);
  std::vector<Database> layers = OpenLayers(common);
  const std::filesystem::path folder = arguments.folder;
  const std::string archive = folder / ("lib" + arguments.name + ".a");
  const std::string header = folder / (arguments.name + ".h");
  // A folder that is still to be made holds nothing to lose.
  if (std::filesystem::exists(folder)) {
    ClaimOutput(archive);
    ClaimOutput(header);
  }
  std::vector<std::pair<const Workload*, Schedule>> kernels;
  std::vector<Match> matches;
  for (const SuiteEntry& entry : suite) {
    if (entry.workload.problem)
      Fail("{} is your own source; build it yourself, with the options that `hone lookup --flags` prints",
           entry.workload.spec.text);
    const Selection selection = export_target.Select(layers, entry.workload);
    matches.push_back(selection.match);
    kernels.emplace_back(&entry.workload, ScheduleFromJson(selection.schedule));
  }
  const ExportedLibrary library = Export(arguments.name, kernels, export_target.target());
  std::filesystem::create_directories(folder);
  WriteFile(archive, library.archive);
  WriteFile(header, library.header);

  Json list = Json::array();
  std::vector<std::vector<std::string>> rows = {{"workload", "match", "symbol"}};
  for (size_t i = 0; i < suite.size(); ++i) {
    const std::vector<std::string>& row = rows.emplace_back(
        std::vector{suite[i].workload.spec.text, std::string(Name(matches[i])), library.symbols[i]});
    list.push_back({{"workload", row[0]}, {"match", row[1]}, {"symbol", row[2]}});
  }
  if (common.json) {
    PrintJson({{"library", archive}, {"header", header}, {"kernels", list}});
    return kDone;
  }
  PrintTable("lll", rows);
  fmt::print("wrote {} and {}\n", Printable(archive), Printable(header));
  return kDone;
}

}  // namespace hone
