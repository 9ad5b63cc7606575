#include "tuner/search/replay.h"

#include <algorithm>

#include "tuner/search/strategy.h"

namespace hone {
namespace {

// Each knob offers the values that some recorded point has, given the earlier ones. A schedule is an
// entry's number.
class RecordedSpace : public Space {
 public:
  RecordedSpace(const RecordedSearch& recording, uint64_t seed)
      : recording_(recording),
        start_(recording.entries[std::mt19937_64(seed)() % recording.entries.size()]) {}

  Verdict Walk(const Chooser& choose, std::string* schedule) override {
    std::span<const RecordedSearch::Entry> left = recording_.entries;
    for (size_t i = 0; i < recording_.parameters.size(); ++i) {
      const auto value = [i](const RecordedSearch::Entry& entry) -> int64_t { return entry.values[i]; };
      values_.clear();
      for (auto next = left.begin(); next != left.end();
           next = std::ranges::upper_bound(next, left.end(), values_.back(), {}, value)) {
        values_.push_back(value(*next));
      }
      if (values_.size() == 1) continue;
      // A recording has no model, so it prefers a point drawn from the seed.
      const int64_t preferred = *std::ranges::min_element(
          values_, {}, [&](int64_t other) { return std::abs(other - value(start_)); });
      const RecordedSearch::Parameter& parameter = recording_.parameters[i];
      const auto chosen = std::ranges::equal_range(
          left, choose({parameter.name, values_, preferred, parameter.numeric, ""}), {}, value);
      left = {chosen.begin(), chosen.end()};
    }
    if (schedule != nullptr) *schedule = std::to_string(left.data() - recording_.entries.data());
    return {};
  }

 private:
  const RecordedSearch& recording_;
  const RecordedSearch::Entry& start_;
  std::vector<int64_t> values_;
};

}  // namespace

std::vector<size_t> Replay(const RecordedSearch& recording, const std::string& strategy, uint64_t seed,
                           int64_t trials) {
  RecordedSpace space(recording, seed);
  const std::unique_ptr<Strategy> search = MakeStrategy(strategy, space, seed);
  std::vector<size_t> visited;
  while (std::ssize(visited) < trials) {
    // As in live tuning, batches grow with what is known, so the model's cost stays in proportion.
    const int64_t done = std::ssize(visited);
    const std::vector<Candidate> batch =
        search->Propose(static_cast<int>(std::min({1 + done / 32, trials - done, int64_t{64}})));
    if (batch.empty()) break;
    for (const Candidate& candidate : batch)
      search->Observe(candidate.point,
                      recording.entries[visited.emplace_back(std::stoull(candidate.schedule))].time_ns);
  }
  return visited;
}

}  // namespace hone
