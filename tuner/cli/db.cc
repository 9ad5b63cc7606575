#include <nlohmann/json.hpp>

#include "runtime/hardware.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/output.h"

namespace hone {
namespace {

// Such as "AMD EPYC (znver4)".
std::string HardwareName(const std::string& identity) {
  const Json hardware = StoredJson(identity);
  const auto field = [&](const char* name) {
    return hardware.contains(name) && hardware[name].is_string() ? hardware[name].get<std::string>() : "?";
  };
  return fmt::format("{} ({})", field("model"), field("core"));
}

}  // namespace

ExitCode ListDatabase(const CommonArguments& common) {
  std::vector<Entry> entries = Database(DatabasePath(common), sql::Access::kRead).Entries();
  if (!common.target.empty()) {
    const Target target = HostTarget(common.target);
    std::erase_if(entries, [&](const Entry& entry) {
      return entry.hardware != HardwareIdentity(target) || entry.timing != TimingIdentity(target);
    });
  }
  if (common.json) {
    Json list = Json::array();
    for (const auto& [workload, target, hardware, timing, trials, champion] : entries) {
      list.push_back({{"workload", workload},
                      {"target", target},
                      {"best_ns", champion.time_ns},
                      {"default_ns", TimeJson(champion.default_ns)},
                      {"trials", trials},
                      {"confirmed_at", champion.confirmed_at},
                      {"hardware", StoredJson(hardware)},
                      {"timing", timing},
                      {"compiler", champion.compiler},
                      {"object_hash", champion.object_hash},
                      {"schedule", StoredJson(champion.candidate.schedule)}});
    }
    PrintJson({{"entries", list}});
    return kDone;
  }
  std::vector<std::vector<std::string>> rows = {
      {"workload", "target", "hardware", "time", "trials", "confirmed"}};
  for (const auto& [workload, target, hardware, timing, trials, champion] : entries) {
    rows.push_back({workload, target, HardwareName(hardware), FormatTime(champion.time_ns),
                    std::to_string(trials), FormatAge(champion.confirmed_at)});
  }
  PrintTable("lllrrr", rows);
  return kDone;
}

}  // namespace hone
