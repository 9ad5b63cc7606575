#include "benchmarks/interleave.h"

#include <algorithm>
#include <thread>

#include "tuner/measure/clock.h"
#include "tuner/measure/statistics.h"

namespace hone {
namespace {

constexpr double kWarmUpSeconds = 2e-3;
constexpr double kSampleSeconds = 1e-3;
constexpr int kSamplesPerTurn = 3;
constexpr auto kSettleTime = std::chrono::milliseconds(25);

// The best of a few samples.
double TurnSeconds(const Contestant& contestant) {
  int64_t runs = 0;
  const double start = Now();
  for (int64_t burst = 1; Now() - start < kWarmUpSeconds; burst *= 2) {
    for (int64_t i = 0; i < burst; ++i, ++runs) contestant.run();
  }
  const int64_t repeats = std::max<int64_t>(
      static_cast<int64_t>(static_cast<double>(runs) * kSampleSeconds / (Now() - start)), 1);
  double best = INFINITY;
  for (int sample = 0; sample < kSamplesPerTurn; ++sample) {
    const double before = Now();
    for (int64_t i = 0; i < repeats; ++i) contestant.run();
    best = std::min(best, (Now() - before) / static_cast<double>(repeats));
  }
  return best;
}

}  // namespace

void Interleave(benchmark::State& state, const std::vector<Contestant>& contestants, bool settle) {
  std::vector<std::vector<double>> seconds(contestants.size());
  while (state.KeepRunning()) {
    const size_t round = seconds[0].size();
    for (size_t turn = 0; turn < contestants.size(); ++turn) {
      if (settle) std::this_thread::sleep_for(kSettleTime);
      const size_t i = (turn + round) % contestants.size();
      seconds[i].push_back(TurnSeconds(contestants[i]));
    }
    state.SetIterationTime(seconds[0].back());
  }
  for (size_t i = 0; i < contestants.size(); ++i) {
    state.counters[contestants[i].name + "_us"] = Median(seconds[i]) * 1e6;
    if (i > 0) state.counters["vs_" + contestants[i].name] = PairedRatio(seconds[i], seconds[0]);
  }
}

}  // namespace hone
