#include <nlohmann/json.hpp>

#include "results/files.h"
#include "results/t4.h"
#include "runtime/build_identity.h"
#include "runtime/hardware.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/output.h"

namespace hone {

void WriteT4(const std::string& path, const std::vector<Trial>& trials) { WriteFile(path, ToT4(trials)); }

ExitCode ListTrials(const CommonArguments& common, const std::string& t4) {
  const Workload workload = ReadWorkload(common);
  const Target target = HostTarget(common.target);
  Database database(DatabasePath(common), sql::Access::kRead);
  const Key key = KeyOf(workload, target);
  std::vector<Trial> trials;
  database.connection().Transaction(sql::Access::kRead, [&] {
    trials = database.Trials(key, CompilerIdentity());
    for (const Champion& champion : database.ChampionHistory(key, 1)) {
      if (trials.empty()) trials = database.Trials(key, champion.compiler);
    }
  });
  if (trials.empty()) fmt::print(stderr, "hone: the database has no trial of this workload on this target\n");
  if (!t4.empty()) WriteT4(t4, trials);

  Json list = Json::array();
  std::vector<std::vector<std::string>> rows = {{"outcome", "time", "choices", "detail"}};
  for (const auto& [candidate, measurement, job] : trials) {
    list.push_back({{"outcome", Name(measurement.outcome)},
                    {"phase", Name(measurement.phase)},
                    {"time_ns", TimeJson(measurement.time_ns)},
                    {"samples", measurement.samples},
                    {"detail", measurement.detail},
                    {"object_hash", measurement.object_hash},
                    {"job", job},
                    {"knobs", StoredJson(ToJson(candidate.point))},
                    {"schedule", StoredJson(candidate.schedule)}});
    rows.push_back({std::string(Name(measurement.outcome)), FormatTime(measurement.time_ns),
                    workload.problem ? candidate.schedule : ToJson(candidate.point),
                    measurement.detail.substr(0, measurement.detail.find('\n'))});
  }
  if (common.json) {
    PrintJson({{"workload", workload.spec.text}, {"target", ToString(target)}, {"trials", list}});
  } else if (t4.empty()) {
    PrintTable("lrll", rows);
  } else {
    PrintSummary("wrote " + t4, {t4});
  }
  return kDone;
}

}  // namespace hone
