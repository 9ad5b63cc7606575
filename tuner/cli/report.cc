#include "tuner/report/report.h"

#include <nlohmann/json.hpp>

#include "results/files.h"
#include "results/overwrite_guard.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/output.h"

namespace hone {

ExitCode WriteReport(const CommonArguments& common, const ReportArguments& arguments) {
  const double since = UnixSeconds() - ParseSeconds("--since", arguments.since);
  const Suite suite = common.workload.empty() ? Suite() : ReadWorkloads(common);
  Database database(DatabasePath(common), sql::Access::kRead);
  CheckOutput(arguments.output);
  WriteFile(arguments.output, Report(database, suite, since));
  if (common.json) PrintJson({{"report", arguments.output}});
  return kDone;
}

}  // namespace hone
