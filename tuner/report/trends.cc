#include "tuner/report/trends.h"

#include <algorithm>

#include "tuner/cli/output.h"
#include "tuner/regression/changes.h"
#include "tuner/regression/check.h"
#include "tuner/regression/verdict.h"
#include "tuner/report/chart.h"

namespace hone {
namespace {

constexpr size_t kMostCharts = 60;

Html Trend(const History& history, const std::string& name, const std::vector<Change>& changes) {
  const Series& series = history.series.at(name);
  const auto [least, most] = std::ranges::minmax(series.times_ns);
  Chart chart(
      {.title = "run", .high = std::max(static_cast<double>(series.runs.size()), 3.0), .linear = true},
      {"time", least / 1.1, most * 1.1, FormatTime}, 330, 170);
  const auto commit = [&](size_t point) { return history.runs[series.runs[point]].commit.substr(0, 12); };
  for (size_t i = 0; i < series.runs.size(); ++i)
    chart.Dot(static_cast<double>(i + 1), series.times_ns[i], 2, commit(i));
  std::vector<std::vector<std::string>> rows = {{"commit", "change", "cause"}};
  for (const Change& change : changes) {
    const double x = static_cast<double>(change.point) + 0.5;
    chart.Line(
        {{x - 2, change.before_ns}, {x, change.before_ns}, {x, change.after_ns}, {x + 2, change.after_ns}});
    rows.push_back({commit(change.point), FormatChange(change.after_ns / change.before_ns), change.cause});
  }
  return Markup("<div><h3>{}</h3><small>{}</small>{}{}</div>", name, history.machine.Text(), chart.Finish(),
                Table("lrl", rows, "No change."));
}

}  // namespace

Html Trends(Database& database) {
  Html cards;
  for (const Machine& machine : RecordedMachines(database, "main")) {
    const History history = ReadHistory(database, "main", machine, kBaselineCommits);
    std::vector<std::pair<std::string, std::vector<Change>>> all;
    all.reserve(history.series.size());
    for (const auto& [name, series] : history.series)
      all.emplace_back(name, FindChanges(series, Thresholds().For(name)));
    std::ranges::stable_sort(all, std::greater(), [](const auto& one) {
      return one.second.empty() ? 0 : one.second.back().point;
    });
    for (const auto& [name, changes] : std::span(all).first(std::min(all.size(), kMostCharts)))
      cards += Trend(history, name, changes);
  }
  if (cards.markup.empty()) return {};
  return Markup(
      "<h2>Trends</h2><p>The latest {} commits on main, of at most {} benchmarks a machine. Those that "
      "changed "
      "last come first.</p>"
      "<div class=\"cards\">{}</div>",
      kBaselineCommits, kMostCharts, cards);
}

}  // namespace hone
