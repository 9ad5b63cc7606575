// The db commands that write a database or a file.
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "results/destination.h"
#include "results/files.h"
#include "results/maintenance.h"
#include "results/overwrite_guard.h"
#include "results/transfer.h"
#include "runtime/build_identity.h"
#include "runtime/hardware.h"
#include "search_spaces/schedule_space.h"
#include "tuner/cli/db_commands.h"
#include "tuner/cli/output.h"

namespace hone {
namespace {

using sql::Access;

Key ChooseEntry(const CommonArguments& common, const MarkArguments& arguments, std::span<Database> layers) {
  const Workload workload = ReadWorkload(common);
  if (arguments.hardware.empty()) return KeyOf(workload, HostTarget(common.target));
  const std::string cache = common.target.find("cache=cold") != std::string::npos ? "cold" : "warm";
  std::set<Key> keys;
  for (Database& layer : layers) {
    for (const Entry& entry : layer.Entries(/*unfinished=*/true)) {
      const Key& key = entry.key;
      if (key.workload == workload.id && key.hardware.starts_with(arguments.hardware) &&
          key.timing.find(cache) != std::string::npos)
        keys.insert(key);
    }
  }
  if (keys.size() != 1)
    Fail("--hardware {}: {} entries of {} match; `hone db list` shows each entry's hardware",
         arguments.hardware, keys.size(), workload.spec.text);
  return *keys.begin();
}

}  // namespace

ExitCode MergeDatabases(const CommonArguments& common, const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) const Database readable(input, Access::kRead);
  Database database(DatabasePath(common), Access::kWrite);
  Merge(inputs, database);
  Json missing = Json::array();
  for (const auto& [suite, hardware, count, number] : database.MissingShards()) {
    fmt::print(stderr, "hone: shard {}/{} is missing, of a suite tuned on hardware {:.8}\n", number, count,
               Printable(hardware));
    missing.push_back({{"shard", number}, {"of", count}, {"hardware_id", hardware}, {"suite", suite}});
  }
  common.json ? PrintJson({{"merged", inputs.size()}, {"missing_shards", missing}})
              : fmt::print("merged {} into {}\n", inputs.size(), Printable(DatabasePath(common)));
  return kDone;
}

ExitCode PublishDatabase(const CommonArguments& common, const std::string& output, bool force) {
  Database database(DatabasePath(common), Access::kRead);
  const auto [entries, checksum] = Publish(database, output, force);
  common.json
      ? PrintJson({{"entries", entries}, {"checksum", checksum}})
      : fmt::print("published {} entries to {}, with checksum {}\n", entries, Printable(output), checksum);
  return kDone;
}

ExitCode DumpDatabase(const CommonArguments& common, const std::string& output) {
  Database database(DatabasePath(common), Access::kRead);
  CheckOutputIfGiven(output);
  // Whoever reads a stream may take for ever, as a pager does, and must not hold up the writers.
  if (output.empty() || Locate(output).is_stream) database.connection().Detach(sql::Storage::kTemporaryFile);
  if (output.empty()) {
    Dump(database, [](std::string_view line) {
      if (std::fwrite(line.data(), 1, line.size(), stdout) != line.size())
        CheckSystem(-1, "write to standard output");
    });
  } else {
    WriteFile(output, [&](const Sink& sink) { Dump(database, sink); });
  }
  return kDone;
}

ExitCode LoadDatabase(const CommonArguments& common, const std::string& input) {
  if (input != "-") NoteInput(input);
  std::ifstream file(input);
  if (input != "-" && !file) CheckSystem(-1, "read " + input);
  Database database(DatabasePath(common), Access::kWrite);
  Load(input == "-" ? std::cin : file, input, database);
  if (common.json) PrintJson({{"entries", database.Entries().size()}});
  return kDone;
}

ExitCode PruneDatabase(const CommonArguments& common, const PruneArguments& arguments) {
  const double before = UnixSeconds() - ParseSecondsWithUnit("--older-than", arguments.older_than);
  const Database exists(DatabasePath(common), Access::kRead);
  Database database(DatabasePath(common), Access::kWrite);
  const auto [trials, champions] = Prune(database, before, arguments.kept_schedules);
  common.json ? PrintJson({{"trials", trials}, {"champions", champions}})
              : fmt::print("deleted {} trials and {} past confirmations\n", trials, champions);
  return kDone;
}

ExitCode MarkEntry(const CommonArguments& common, const MarkArguments& arguments) {
  std::vector<Database> layers = OpenBases(common);
  layers.emplace(layers.begin(), DatabasePath(common), Access::kWrite);
  const Key key = ChooseEntry(common, arguments, layers);
  const auto current = [&] {
    return layers[0].CurrentChampion(key, CompilerIdentity(), layers[0].StandingOf(key));
  };
  for (Database& base : std::span(layers).subspan(1)) CopyEntries(base, {key}, layers[0]);
  const std::string schedule =
      arguments.schedule.empty() ? "" : NormalSchedule(ReadWorkload(common), arguments.schedule);

  std::vector<Mark> marks;
  const Standing standing = layers[0].StandingOf(key);
  if (arguments.kind == Mark::kUnpin || arguments.kind == Mark::kUnban) {
    if (arguments.kind == Mark::kUnpin && standing.pin()) marks = {*standing.pin()};
    if (arguments.kind == Mark::kUnban) marks = standing.bans();
    std::erase_if(marks, [&](const Mark& mark) { return !schedule.empty() && mark.schedule != schedule; });
    if (marks.empty()) Fail("the entry has nothing to {}", Name(arguments.kind));
  } else {
    const std::vector<Champion> history = layers[0].ChampionHistory(key);
    const std::string chosen =
        schedule.empty() ? current().value_or(Champion()).candidate.schedule : schedule;
    const auto is_chosen = [&](const Champion& champion) { return champion.candidate.schedule == chosen; };
    if (chosen.empty()) Fail("the database has no champion for this workload on this hardware");
    if (arguments.kind == Mark::kPin && std::ranges::none_of(history, is_chosen))
      Fail("only a schedule that has been a champion can be pinned");
    const auto is_chosen_and_right = [&](const Champion& champion) {
      return is_chosen(champion) && !standing.Convicts(champion, CompilerIdentity());
    };
    if (arguments.kind == Mark::kPin && std::ranges::none_of(history, is_chosen_and_right))
      Fail("this schedule was found wrong, so it cannot be pinned; `hone trials` says why");
    const auto earlier = [&](const Champion& champion) {
      return !is_chosen(champion) && standing.Allows(champion, CompilerIdentity());
    };
    if (arguments.rolls_back && std::ranges::none_of(history, earlier))
      Fail(
          "the entry has no earlier champion; `hone db ban` sets this one aside for a borrowed or the "
          "default schedule");
    marks = {{.schedule = chosen}};
  }
  for (const Mark& mark : marks) layers[0].AddMark(key, {arguments.kind, mark.schedule, arguments.reason});

  const Champion now = current().value_or(Champion());
  if (common.json) {
    PrintJson({{"best_ns", TimeJson(now.time_ns)},
               {"pinned", now.pinned},
               {"schedule", StoredJson(now.candidate.schedule)}});
  } else if (now.time_ns > 0) {
    fmt::print("the champion{} takes {}, and was confirmed {}\n", now.pinned ? ", which is pinned," : "",
               FormatTime(now.time_ns), FormatAge(now.confirmed_at));
  } else {
    fmt::print("the entry has no champion now\n");
  }
  return kDone;
}

}  // namespace hone
