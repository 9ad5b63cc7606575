// Shares one budget among the workloads of a suite.
#pragma once

#include <memory>
#include <optional>

#include "search_spaces/suite.h"
#include "tuner/search/workload_tuner.h"

namespace hone {

// With neither a budget nor a number of trials, a workload that has not converged by then stops. Waiting for
// another tuner does not count.
inline constexpr double kMostSecondsPerWorkload = 30;

struct SuiteTask {
  const Suite& suite;
  const Target& target;
  std::string_view compiler;
  std::function<std::unique_ptr<Space>(const Workload&)> make_space;
  SearchOptions options;
  double started_at = Now();
  std::optional<double> budget_seconds;
  std::string job;  // attempts with the same name share the budget; empty for none
  // `done` is set on the last report of each of a workload's turns.
  std::function<void(int workload, const TuneResult&, bool done)> on_progress = [](int, const TuneResult&,
                                                                                   bool) {};
};

// A result for each workload, in the suite's order. Each gets a first turn: those with no champion first,
// then those confirmed longest ago. The rest of a budget goes to those that have not converged, in proportion
// to weight x time x the share of that time that the machine's limit leaves to gain.
std::vector<TuneResult> TuneSuite(const SuiteTask& task, Bench& bench, Database& database);

}  // namespace hone
