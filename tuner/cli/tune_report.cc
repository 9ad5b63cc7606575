#include "tuner/cli/tune_report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "search_spaces/arithmetic.h"
#include "tuner/cli/output.h"
#include "tuner/search/speed.h"

namespace hone {
namespace {

Json CoverageJson(const std::optional<SearchCoverage>& coverage) {
  if (!coverage) return {};
  return {{"tried", coverage->tried},
          {"size", coverage->size.points},
          {"exact", coverage->size.exact},
          {"complete", coverage->complete}};
}

std::string CoverageText(const std::optional<SearchCoverage>& coverage) {
  if (!coverage) return "-";
  const auto& [tried, size, complete] = *coverage;
  if (complete) return fmt::format("all {}", tried);
  const double percent = 100 * static_cast<double>(tried) / std::max(size.points, 1.0);
  // A search that was cut short never reads as all, or as nothing.
  std::string share = fmt::format("{:.2g}%", percent);
  if (percent > 99) share = "over 99%";
  if (percent < 0.01) share = "under 0.01%";
  if (size.exact) return fmt::format("{} of {:.0f} ({})", tried, size.points, share);
  return fmt::format("{} of about {:.2g} ({})", tried, size.points, share);
}

Json ResultJson(const Workload& workload, const TuneResult& result) {
  const Speed speed = SpeedOf(result.work, result.best_ns, result.peaks);
  return {{"workload", workload.spec.text},
          {"status", Name(result.status)},
          {"trials", result.trials},
          {"failed", result.failed},
          {"coverage", CoverageJson(result.coverage)},
          {"seconds", result.seconds},
          {"default_ns", TimeJson(result.default_ns)},
          {"best_ns", TimeJson(result.best_ns)},
          {"after_pause_ns", TimeJson(result.after_pause_ns)},
          {"gflop_per_s", speed.gflops},
          {"gb_per_s", speed.gbytes},
          {"share_of_peak", speed.share > 0 ? Json(speed.share) : Json()},
          {"compile_seconds", result.profile.compile_seconds},
          {"check_seconds", result.profile.check_seconds},
          {"time_seconds", result.profile.time_seconds},
          {"search_seconds", result.profile.search_seconds},
          {"store_seconds", result.profile.store_seconds},
          {"wait_seconds", result.profile.wait_seconds},
          {"message", result.message},
          {"schedule", StoredJson(result.schedule)}};
}

std::vector<std::string> ResultRow(const Workload& workload, const TuneResult& result) {
  const Speed speed = SpeedOf(result.work, result.best_ns, result.peaks);
  const std::string rate = speed.compute_bound ? fmt::format("{:.1f} GFLOP/s", speed.gflops)
                                               : fmt::format("{:.1f} GB/s", speed.gbytes);
  return {workload.spec.text,
          std::string(Name(result.status)),
          std::to_string(result.trials),
          FormatTime(result.best_ns),
          result.best_ns > 0 ? rate : "-",
          speed.share > 0 ? fmt::format("{:.0f}%", 100 * speed.share) : "-",
          result.default_ns > 0 ? fmt::format("{:.2f}x", result.default_ns / result.best_ns) : "-",
          FormatTime(result.after_pause_ns),
          CoverageText(result.coverage)};
}

}  // namespace

void PrintTuneReport(const Suite& suite, const Target& target, const std::vector<TuneResult>& results,
                     double seconds, bool json) {
  if (json) {
    Json list = Json::array();
    for (size_t i = 0; i < suite.size(); ++i) list.push_back(ResultJson(suite[i].workload, results[i]));
    return PrintJson({{"target", ToString(target)}, {"seconds", seconds}, {"results", list}});
  }
  std::vector<std::vector<std::string>> rows = {{"workload", "status", "trials", "time", "speed", "of peak",
                                                 "over default", "after a pause", "covered"}};
  int64_t trials = 0;
  Profile spent;
  for (size_t i = 0; i < suite.size(); ++i) {
    rows.push_back(ResultRow(suite[i].workload, results[i]));
    trials += results[i].trials;
    spent += results[i].profile;
  }
  // The last two columns are left out when they say nothing.
  constexpr int kFirstOptionalColumn = 7;
  for (int column = Count(rows[0]) - 1; column >= kFirstOptionalColumn; --column) {
    if (std::any_of(rows.begin() + 1, rows.end(), [&](const auto& row) { return row[column] != "-"; }))
      continue;
    for (std::vector<std::string>& row : rows) row.erase(row.begin() + column);
  }
  PrintTable("llrrrrrrr", rows);
  const std::string waiting =
      spent.wait_seconds > 0 ? fmt::format(", waiting for another tuner {:.1f}", spent.wait_seconds) : "";
  fmt::print(
      "{} trials in {:.1f} s on {}: compiling {:.1f}, checking {:.1f}, timing {:.1f}, searching {:.1f}, "
      "storing {:.1f}{}\n",
      trials, seconds, ToString(target), spent.compile_seconds, spent.check_seconds, spent.time_seconds,
      spent.search_seconds, spent.store_seconds, waiting);
}

}  // namespace hone
