// Shares one budget among the workloads of a suite.
#pragma once

#include <memory>
#include <optional>

#include "search_spaces/suite.h"
#include "tuner/search/workload_tuner.h"

namespace hone {

// What each workload gets when neither a budget nor a number of trials is given.
inline constexpr double kDefaultSecondsPerWorkload = 10;

struct SuiteTask {
  const Suite& suite;
  const Target& target;
  std::string_view compiler;
  std::function<std::unique_ptr<Space>(const Workload&)> make_space;
  SearchOptions options;
  double started_at = Now();
  std::optional<double> budget_seconds;
  std::string job;  // attempts with the same name share the budget; empty for none
  // `done` is set on a workload's last report.
  std::function<void(int workload, const TuneResult&, bool done)> on_progress = [](int, const TuneResult&,
                                                                                   bool) {};
};

// A result for each workload, in the suite's order. Those with no champion are tuned first, then those
// confirmed longest ago.
std::vector<TuneResult> TuneSuite(const SuiteTask& task, Bench& bench, Database& database);

}  // namespace hone
