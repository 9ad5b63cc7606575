// The commands on recorded changes.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "tuner/cli/output.h"
#include "tuner/cli/tracking_commands.h"
#include "tuner/regression/changes.h"
#include "tuner/regression/verdict.h"

namespace hone {
namespace {

using Visitor = std::function<void(const History&, const std::string& name, const Series&, double threshold)>;

// On every machine. Throws Error if a name matches nothing.
void ForEachSeries(Database& database, const TrackingArguments& arguments, const Visitor& visit) {
  const Thresholds thresholds(arguments.thresholds);
  const std::string branch = arguments.branch.value_or("main");
  const std::vector<std::string> patterns =
      arguments.operands.empty() ? std::vector<std::string>{"*"} : arguments.operands;
  std::set<std::string> unmatched(arguments.operands.begin(), arguments.operands.end());
  for (const Machine& machine : RecordedMachines(database, branch)) {
    const History history = ReadHistory(database, branch, machine, kHistoryCommits);
    for (const auto& entry : history.series) {
      const auto matches = [&](const std::string& pattern) { return MatchesName(pattern, entry.first); };
      std::erase_if(unmatched, matches);
      if (std::ranges::any_of(patterns, matches))
        visit(history, entry.first, entry.second, thresholds.For(entry.first));
    }
  }
  if (!unmatched.empty()) Fail("{} has no recorded benchmark '{}'", branch, *unmatched.begin());
}

}  // namespace

ExitCode AcceptChange(const CommonArguments& common, const TrackingArguments& arguments) {
  const Database exists(DatabasePath(common), sql::Access::kRead);
  Database database(DatabasePath(common), sql::Access::kWrite);
  Json list = Json::array();
  std::string text;
  const auto accept = [&](const History& history, const std::string& name, const Series& series,
                          double threshold) {
    const size_t point = arguments.next ? series.runs.size() : PointToAccept(series, threshold);
    const RecordedRun* run = point < series.runs.size() ? &history.runs[series.runs[point]] : nullptr;
    AddAcceptance(database, arguments.branch.value_or("main"), history.machine, name,
                  run != nullptr ? run->order : RunOrder(history.runs.back().order.first, UnixSeconds()),
                  arguments.reason);
    list.push_back({{"name", name},
                    {"machine", history.machine.Text()},
                    {"commit", run != nullptr ? Json(run->commit) : Json()}});
    text += fmt::format("the baseline of {} on {} starts at {}\n", name, history.machine.Text(),
                        run != nullptr ? "commit " + run->commit : "the next recorded run");
  };
  database.connection().Transaction(sql::Access::kWrite, [&] { ForEachSeries(database, arguments, accept); });
  common.json ? PrintJson({{"accepted", list}}) : fmt::print("{}", Printable(text));
  return kDone;
}

ExitCode ShowHistory(const CommonArguments& common, const TrackingArguments& arguments) {
  Database database(DatabasePath(common), sql::Access::kRead);
  Json list = Json::array();
  std::vector<std::vector<std::string>> rows = {
      {"benchmark", "commit", "before", "after", "change", "machine", "note"}};
  ForEachSeries(database, arguments,
                [&](const History& history, const std::string& name, const Series& series, double threshold) {
                  Json changes = Json::array();
                  for (const auto& [point, before_ns, after_ns, cause] : FindChanges(series, threshold)) {
                    const RecordedRun& run = history.runs[series.runs[point]];
                    const bool accepted = point == series.accepted;
                    changes.push_back({{"commit", run.commit},
                                       {"previous_commit", history.runs[series.runs[point - 1]].commit},
                                       {"time", run.order.first},
                                       {"before_ns", before_ns},
                                       {"after_ns", after_ns},
                                       {"cause", cause},
                                       {"accepted", accepted ? Json(series.reason) : Json()}});
                    rows.push_back({name, run.commit.substr(0, 12), FormatTime(before_ns),
                                    FormatTime(after_ns), FormatChange(after_ns / before_ns),
                                    history.machine.Text(), accepted ? "accepted: " + series.reason : cause});
                  }
                  list.push_back({{"name", name},
                                  {"machine", history.machine.Text()},
                                  {"runs", series.runs.size()},
                                  {"latest_ns", series.times_ns.back()},
                                  {"changes", changes}});
                });
  if (common.json) return PrintJson({{"benchmarks", list}}), kDone;
  if (rows.size() > 1) PrintTable("llrrrll", rows);
  fmt::print("{} changes in {} benchmarks\n", rows.size() - 1, list.size());
  return kDone;
}

}  // namespace hone
