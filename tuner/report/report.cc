#include "tuner/report/report.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <map>

#include "results/coverage.h"
#include "search_spaces/text.h"
#include "tuner/cli/output.h"
#include "tuner/report/chart.h"
#include "tuner/report/knob_effects.h"
#include "tuner/report/trends.h"
#include "tuner/search/speed.h"

namespace hone {
namespace {

using Rows = std::vector<std::vector<std::string>>;

constexpr size_t kMostSearches = 60;
constexpr size_t kMostDots = 300;
constexpr size_t kMostKnobs = 4;
constexpr size_t kMostNamed = 8;

std::string Date(double unix_seconds) {
  return fmt::format("{:%Y-%m-%d %H:%M} UTC",
                     fmt::gmtime(static_cast<std::time_t>(std::clamp(unix_seconds, 0.0, 1e11))));
}

std::string Where(const Entry& entry) { return HardwareName(entry.hardware) + ", " + entry.target; }

class Reporter {
 public:
  Reporter(Database& database, const Suite& suite, double since)
      : database_(database), since_(since), entries_(database.Entries(/*unfinished=*/true)) {
    for (const SuiteEntry& entry : suite) names_.emplace(entry.workload.id, entry.workload.spec.text);
    if (!suite.empty())
      std::erase_if(entries_, [&](const Entry& entry) { return !names_.contains(entry.key.workload); });
    for (const Entry& entry : entries_) names_.emplace(entry.key.workload, entry.workload);
    for (const auto& [id, name] : names_) ids_.push_back(id);
    coverage_ = CoverageOf(entries_, ids_);
  }

  Html Body() const {
    Html trends = Trends(database_);
    if (names_.empty() && !trends.markup.empty()) return trends;
    return Markup(
        "<p>{} workloads on {} kinds of hardware, at {}. Improvements and failures are those since {}.</p>"
        "<h2>What improved</h2>{}<h2>What failed</h2>{}<h2>Coverage</h2>{}"
        "<h2>Rooflines</h2><p>Each dot is a champion. The dashed line over it is the limit measured for it: "
        "flat where its own types and mix of instructions bind it, and sloping where moving its bytes "
        "does.</p><div class=\"cards "
        "wide\">{}</div>"
        "<h2>Searches</h2><p>The latest {} at most. Each dot is a trial, the line is the best so far, and "
        "the dashed line is the "
        "default schedule.</p><div class=\"cards\">{}</div>{}",
        names_.size(), coverage_.size(), Date(UnixSeconds()), Date(since_), Improvements(), Failures(),
        CoverageTable(), Rooflines(), kMostSearches, Searches(), trends);
  }

 private:
  Html Improvements() const {
    std::multimap<double, std::vector<std::string>, std::greater<>> gains;
    for (const Entry& entry : entries_) {
      const Champion& champion = entry.champion;
      if (champion.time_ns <= 0 || champion.confirmed_at < since_) continue;
      const std::vector<Champion> history = database_.ChampionHistory(entry.key);
      const auto earlier =
          std::ranges::find_if(history, [&](const Champion& past) { return past.confirmed_at < since_; });
      const bool first = earlier == history.end();
      const double before_ns = first ? champion.default_ns : earlier->time_ns;
      if (first ? before_ns <= champion.time_ns : earlier->candidate.schedule == champion.candidate.schedule)
        continue;
      gains.emplace(
          before_ns / champion.time_ns,
          std::vector<std::string>{entry.workload, Where(entry), first ? "the default" : "the last champion",
                                   FormatTime(before_ns), FormatTime(champion.time_ns),
                                   fmt::format("{:.2f}x", before_ns / champion.time_ns)});
    }
    Rows rows = {{"workload", "where", "over", "before", "now", "speed"}};
    for (const auto& [gain, row] : gains) rows.push_back(row);
    return Table("lllrrr", rows, "No champion changed.");
  }

  Html Failures() const {
    Rows rows = {{"workload", "where", "outcome", "trials", "the latest reason"}};
    for (const Entry& entry : entries_) {
      const std::string name = entry.workload + (entry.champion.time_ns > 0 ? "" : " (no champion)");
      for (const auto& [measurement, count] : database_.Failures(entry.key, since_)) {
        rows.push_back(
            {name, Where(entry),
             fmt::format("{}, in the {} phase", Name(measurement.outcome), Name(measurement.phase)),
             std::to_string(count), measurement.detail});
      }
    }
    return Table("lllrl", rows, "No trial failed.");
  }

  Html CoverageTable() const {
    Rows rows = {{"hardware", "with a champion", "missing"}};
    for (const auto& [example, found] : coverage_) {
      std::vector<std::string> missing;
      for (size_t i = 0; i < ids_.size(); ++i) {
        if (found[i] == nullptr) missing.push_back(names_.at(ids_[i]));
      }
      const size_t count = missing.size();
      std::ranges::sort(missing);
      missing.resize(std::min(count, kMostNamed));
      if (count > kMostNamed) missing.push_back(fmt::format("and {} more", count - kMostNamed));
      rows.push_back(
          {Where(*example), fmt::format("{} of {}", ids_.size() - count, ids_.size()), Join(missing, "; ")});
    }
    return Table("lrl", rows, "Nothing has been tuned.");
  }

  Html Rooflines() const {
    Html cards;
    for (const auto& [example, found] : coverage_) {
      std::vector<const Entry*> placed = found;
      std::erase_if(placed, [](const Entry* entry) {
        return entry == nullptr || !(entry->champion.work.operations > 0 && entry->champion.work.bytes > 0);
      });
      if (!placed.empty()) cards += Markup("<div><h3>{}</h3>{}</div>", Where(*example), Roofline(placed));
    }
    return cards;
  }

  // Each champion has a roof of its own, since its types, instructions and footprint set its limits.
  static Html Roofline(const std::vector<const Entry*>& entries) {
    constexpr double kRoofReach = 1.4;  // a roof spans this factor on either side of its dot
    const auto intensity = [](const Champion& champion) {
      return champion.work.operations / champion.work.bytes;
    };
    const auto speed = [](const Champion& champion) {
      return SpeedOf(champion.work, champion.time_ns, champion.peaks);
    };
    const auto roof = [](const Peaks& peaks, double at) {
      const double moved = at * peaks.bytes_per_ns;
      return std::pair(at, peaks.operations_per_ns > 0 ? std::min(moved, peaks.operations_per_ns) : moved);
    };
    ChartAxis x{"operations for each byte", INFINITY, 0};
    ChartAxis y{"GFLOP/s", INFINITY, 0};
    for (const Entry* entry : entries) {
      const double at = intensity(entry->champion);
      const Speed own = speed(entry->champion);
      const double top = own.share > 0 ? own.gflops / own.share : own.gflops;
      x = {x.title, std::min(x.low, at / 2), std::max(x.high, 2 * at)};
      y = {y.title, std::min(y.low, own.gflops / 2), std::max({y.high, 1.5 * top, 1.5 * own.gflops})};
    }
    Chart chart(x, y, 520, 280);
    for (const Entry* entry : entries) {
      const Peaks& peaks = entry->champion.peaks;
      const double at = intensity(entry->champion);
      const Speed own = speed(entry->champion);
      std::string tip = fmt::format("{}: {:.1f} GFLOP/s", entry->workload, own.gflops);
      if (own.share > 0) {
        tip += fmt::format(", {:.0f}% of its peak", 100 * own.share);
        chart.Line({roof(peaks, at / kRoofReach), roof(peaks, at), roof(peaks, at * kRoofReach)},
                   /*is_limit=*/true);
      }
      chart.Dot(at, own.gflops, 5, tip);
    }
    return chart.Finish();
  }

  Html Searches() const {
    std::vector<const Entry*> latest;
    for (const Entry& entry : entries_) {
      if (entry.trials > 0 && entry.champion.time_ns > 0) latest.push_back(&entry);
    }
    std::ranges::stable_sort(latest, std::greater(),
                             [](const Entry* entry) { return entry->champion.confirmed_at; });
    latest.resize(std::min(latest.size(), kMostSearches));
    std::ranges::sort(latest);
    Html cards;
    for (const Entry* entry : latest) {
      std::vector<Trial> trials = database_.Trials(entry->key, entry->champion.compiler);
      std::erase_if(trials,
                    [](const Trial& trial) { return trial.measurement.outcome != Outcome::kMeasured; });
      if (trials.empty()) continue;
      Rows knobs = {{"knob", "explains", "best value"}};
      for (const auto& [knob, share, best_value] : KnobEffects(trials)) {
        if (knobs.size() <= kMostKnobs)
          knobs.push_back({knob, fmt::format("{:.0f}%", 100 * share), std::to_string(best_value)});
      }
      cards +=
          Markup("<div><h3>{}</h3><small>{}</small>{}{}</div>", entry->workload, Where(*entry),
                 Convergence(trials, entry->champion.default_ns), Table("lrr", knobs, "No knob stands out."));
    }
    return cards;
  }

  static Html Convergence(const std::vector<Trial>& trials, double default_ns) {
    Chart::Points best;
    for (size_t i = 0; i < trials.size(); ++i) {
      const double time_ns = trials[i].measurement.time_ns;
      if (!best.empty() && time_ns >= best.back().second) continue;
      if (!best.empty()) best.emplace_back(i + 1, best.back().second);
      best.emplace_back(i + 1, time_ns);
    }
    const auto count = static_cast<double>(trials.size());
    best.emplace_back(count, best.back().second);
    Chart chart({"trial", 1, count},
                {"time", best.back().second / 1.1, std::max(3 * best.back().second, 1.1 * best[0].second),
                 FormatTime},
                330, 170);
    for (size_t i = 0; i < trials.size(); i += 1 + i / kMostDots * 2)
      chart.Dot(static_cast<double>(i + 1), trials[i].measurement.time_ns, 1.5);
    if (default_ns > 0) chart.Line({{1, default_ns}, {count, default_ns}}, /*is_limit=*/true);
    chart.Line(best);
    return chart.Finish();
  }

  Database& database_;
  double since_;
  std::vector<Entry> entries_;
  std::map<std::string, std::string> names_;  // by id
  std::vector<std::string> ids_;
  std::vector<Coverage> coverage_;
};

}  // namespace

std::string Report(Database& database, const Suite& suite, double since) {
  Html body;
  database.connection().Transaction(sql::Access::kRead,
                                    [&] { body = Reporter(database, suite, since).Body(); });
  return Page("hone report", body);
}

}  // namespace hone
