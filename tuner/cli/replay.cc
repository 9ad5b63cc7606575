#include "tuner/search/replay.h"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tuner/cli/commands.h"
#include "tuner/cli/output.h"
#include "tuner/measure/statistics.h"

namespace hone {
namespace {

// A point counts as found if it is within this factor of the optimum.
constexpr double kCloseEnough = 1.05;

struct Run {
  std::vector<size_t> visited;
  double best_ns = INFINITY;
  double trials_to_find = INFINITY;
};

Json RunJson(const RecordedSearch& recording, const Run& run, uint64_t seed) {
  Json visited = Json::array();
  for (const size_t entry : run.visited) {
    Json& point = visited.emplace_back(Json::object());
    for (size_t i = 0; i < recording.parameters.size(); ++i) {
      point[recording.parameters[i].name] =
          Json::parse(recording.parameters[i].values[recording.entries[entry].values[i]]);
    }
  }
  // Infinity prints as null.
  return {{"seed", seed},
          {"best_ns", run.best_ns},
          {"trials_to_5_percent", run.trials_to_find},
          {"visited", std::move(visited)}};
}

}  // namespace

ExitCode ReplayRecording(const CommonArguments& common, const ReplayArguments& arguments) {
  const RecordedSearch recording = ReadRecording(arguments.file);
  double optimum_ns = INFINITY;
  for (const RecordedSearch::Entry& entry : recording.entries)
    optimum_ns = std::min(optimum_ns, entry.time_ns.value_or(INFINITY));
  if (optimum_ns == INFINITY) Fail("{}: every recorded point failed", arguments.file);

  const SearchOptions& search = arguments.search;
  std::vector<Run> runs(arguments.seeds);
  tbb::parallel_for(0, arguments.seeds, [&](int i) {
    Run& run = runs[i] = {Replay(recording, search.strategy, search.seed + i, search.max_trials)};
    for (size_t trial = 0; trial < run.visited.size(); ++trial) {
      run.best_ns = std::min(run.best_ns, recording.entries[run.visited[trial]].time_ns.value_or(INFINITY));
      if (run.best_ns <= kCloseEnough * optimum_ns)
        run.trials_to_find = std::min(run.trials_to_find, static_cast<double>(trial + 1));
    }
  });
  std::vector<double> needed(runs.size());
  std::ranges::transform(runs, needed.begin(), &Run::trials_to_find);
  const double median = Median(needed);

  if (common.json) {
    Json list = Json::array();
    for (size_t i = 0; i < runs.size(); ++i) list.push_back(RunJson(recording, runs[i], search.seed + i));
    PrintJson({{"points", recording.entries.size()},
               {"optimum_ns", optimum_ns},
               {"median_trials_to_5_percent", median},
               {"runs", std::move(list)}});
    return kDone;
  }
  fmt::print("{} points, the best {}\n{} of {} {} runs came within 5% of it; the median run took {} trials\n",
             recording.entries.size(), FormatTime(optimum_ns),
             std::ssize(runs) - std::ranges::count(needed, INFINITY), runs.size(), search.strategy,
             median == INFINITY ? fmt::format("more than {}", search.max_trials) : fmt::format("{}", median));
  return kDone;
}

}  // namespace hone
