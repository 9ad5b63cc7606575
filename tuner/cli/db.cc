// The db commands that only read.
#include <nlohmann/json.hpp>

#include "results/coverage.h"
#include "results/schema.h"
#include "results/transfer.h"
#include "runtime/build_identity.h"
#include "runtime/hardware.h"
#include "search_spaces/text.h"
#include "tuner/cli/db_commands.h"
#include "tuner/cli/output.h"

namespace hone {
namespace {

using Rows = std::vector<std::vector<std::string>>;

// With a target, only those for it on this machine.
std::vector<Entry> ReadEntries(const std::string& path, const std::string& target, bool unfinished = false) {
  std::vector<Entry> entries = Database(path, sql::Access::kRead).Entries(unfinished);
  if (target.empty()) return entries;
  const Key own = KeyOf({}, HostTarget(target));
  std::erase_if(entries, [&](const Entry& entry) {
    return entry.key.hardware != own.hardware || entry.key.timing != own.timing;
  });
  return entries;
}

std::string HardwareText(const Entry& entry) {
  return fmt::format("{:.8} {}", entry.key.hardware, HardwareName(entry.hardware));
}

Json EntryJson(const Entry& entry) {
  const Champion& champion = entry.champion;
  return {{"workload", entry.workload},
          {"target", entry.target},
          {"best_ns", champion.time_ns},
          {"default_ns", TimeJson(champion.default_ns)},
          {"trials", entry.trials},
          {"confirmed_at", champion.confirmed_at},
          {"pinned", champion.pinned},
          {"hardware", StoredJson(entry.hardware)},
          {"hardware_id", entry.key.hardware},
          {"timing", entry.key.timing},
          {"compiler", champion.compiler},
          {"object_hash", champion.object_hash},
          {"schedule", StoredJson(champion.candidate.schedule)}};
}

}  // namespace

ExitCode ListDatabase(const CommonArguments& common) {
  Json list = Json::array();
  Rows rows = {{"workload", "target", "hardware", "time", "trials", "confirmed"}};
  for (const Entry& entry : ReadEntries(DatabasePath(common), common.target)) {
    const Champion& champion = entry.champion;
    common.json ? list.push_back(EntryJson(entry))
                : rows.push_back({entry.workload, entry.target, HardwareText(entry),
                                  FormatTime(champion.time_ns), std::to_string(entry.trials),
                                  FormatAge(champion.confirmed_at) + (champion.pinned ? ", pinned" : "")});
  }
  common.json ? PrintJson({{"entries", list}}) : PrintTable("lllrrr", rows);
  return kDone;
}

ExitCode DiffDatabases(const CommonArguments& common, const std::vector<std::string>& files) {
  const std::array<std::vector<Entry>, 2> sides = {
      ReadEntries(files[0], common.target),
      ReadEntries(files.size() > 1 ? files[1] : DatabasePath(common), common.target)};
  std::map<Key, std::array<const Entry*, 2>> pairs;
  for (const int side : {0, 1}) {
    for (const Entry& entry : sides[side]) pairs[entry.key][side] = &entry;
  }
  Json list = Json::array();
  Rows rows = {{"workload", "target", "hardware", "change", "before", "after", "speed"}};
  for (const auto& [key, pair] : pairs) {
    const auto [before, after] = pair;
    const bool both = before != nullptr && after != nullptr;
    if (both && before->champion.candidate.schedule == after->champion.candidate.schedule) continue;
    const std::string change = both ? "changed" : (after != nullptr ? "added" : "removed");
    const Entry& entry = after != nullptr ? *after : *before;
    const auto time = [](const Entry* one) { return one != nullptr ? one->champion.time_ns : 0; };
    const auto json = [](const Entry* one) { return one != nullptr ? EntryJson(*one) : Json(); };
    common.json ? list.push_back({{"workload", entry.workload},
                                  {"change", change},
                                  {"before", json(before)},
                                  {"after", json(after)}})
                : rows.push_back({entry.workload, entry.target, HardwareText(entry), change,
                                  FormatTime(time(before)), FormatTime(time(after)),
                                  both ? fmt::format("{:.2f}x", time(before) / time(after)) : "-"});
  }
  std::sort(rows.begin() + 1, rows.end());
  common.json ? PrintJson({{"changes", list}}) : PrintTable("llllrrr", rows);
  return kDone;
}

ExitCode ShowCoverage(const CommonArguments& common) {
  const Suite suite = ReadWorkloads(common);
  const std::vector<Entry> entries = ReadEntries(DatabasePath(common), common.target, /*unfinished=*/true);
  std::vector<std::string> ids;
  for (const SuiteEntry& entry : suite) ids.push_back(entry.workload.id);

  bool complete = !entries.empty();
  Json list = Json::array();
  Rows rows = {{"hardware", "target", "exact", "stale", "missing"}};
  std::string gaps;
  for (const auto& [example, found] : CoverageOf(entries, ids)) {
    std::array<std::vector<std::string>, 3> kinds;
    for (size_t i = 0; i < suite.size(); ++i)
      kinds[found[i] == nullptr ? 2 : (found[i]->champion.compiler == CompilerIdentity() ? 0 : 1)].push_back(
          suite[i].workload.spec.text);
    const auto& [exact, stale, missing] = kinds;
    complete &= missing.empty();
    list.push_back({{"hardware", StoredJson(example->hardware)},
                    {"hardware_id", example->key.hardware},
                    {"target", example->target},
                    {"exact", exact},
                    {"stale", stale},
                    {"missing", missing}});
    rows.push_back({HardwareText(*example), example->target, std::to_string(exact.size()),
                    std::to_string(stale.size()), std::to_string(missing.size())});
    for (const std::string& workload : missing)
      gaps += fmt::format("missing on {:.8}: {}\n", example->key.hardware, workload);
  }
  if (common.json) {
    PrintJson({{"complete", complete}, {"hardware", list}});
  } else {
    PrintTable("llrrr", rows);
    fmt::print("{}", Printable(gaps));
  }
  return complete ? kDone : kInconclusive;
}

ExitCode VerifyDatabase(const CommonArguments& common) {
  Database database(DatabasePath(common), sql::Access::kRead);
  Verify(database);
  if (const std::string& obstacle = database.connection().obstacle(); !obstacle.empty())
    fmt::print(stderr, "hone: the last commit is checked, since {}\n", Printable(obstacle));
  const std::string checksum = PublishedChecksum(database.connection());
  common.json
      ? PrintJson(
            {{"published", !checksum.empty()}, {"checksum", checksum.empty() ? Json() : Json(checksum)}})
      : fmt::print("whole{}\n", checksum.empty() ? "" : ", and as published, with checksum " + checksum);
  return kDone;
}

}  // namespace hone
