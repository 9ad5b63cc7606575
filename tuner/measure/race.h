// How timing samples are spent. It takes plain numbers, and knows nothing of kernels.
#pragma once

#include <functional>
#include <optional>
#include <vector>

namespace hone {

struct Track {
  std::function<double(int runner)> sample_ns;
  std::function<double()> seconds_left;
};

struct RaceResult {
  double ratio = 0;  // of its time to the anchor's in the same rounds; 0 if it gave no valid time
  int samples = 0;
};

struct Race {
  std::vector<RaceResult> results;  // for each runner, as given
  double anchor_ns = 0;             // 0 if the anchor gave no valid time
};

// Samples `runners` in rounds, and drops each once it is clearly slower than the leader, or than
// `best_ratio`, the best of earlier races. The anchor runs in every round, so that drift cancels.
Race RunRace(const Track& track, int anchor, const std::vector<int>& runners, double best_ratio);

struct Final {
  int winner = -1;                 // -1 if nobody gave a valid time
  std::vector<double> samples_ns;  // the winner's
  double baseline_ns = 0;
};

// Picks the fastest challenger, then has it meet the holder on fresh samples, which played no part in
// the picking. The holder wins unless it is significantly beaten. The baseline is timed alongside.
Final RunFinal(const Track& track, std::vector<int> challengers, std::optional<int> holder,
               std::optional<int> baseline);

}  // namespace hone
