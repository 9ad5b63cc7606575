#include "tuner/search/replay.h"

#include <algorithm>
#include <numeric>

#include "search_spaces/text.h"
#include "tuner/strategies/strategy.h"

namespace hone {
namespace {

// What stands for each of the parameter's values: itself if all are whole numbers, or else its position.
std::vector<int64_t> Numbers(const RecordedSearch::Parameter& parameter) {
  std::vector<int64_t> numbers;
  for (const std::string& text : parameter.values) {
    if (const std::optional<int64_t> number = ParseInteger(text)) numbers.push_back(*number);
  }
  if (parameter.numeric && numbers.size() == parameter.values.size()) return numbers;
  numbers.resize(parameter.values.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

// Each knob offers the values that some recorded point has, given the earlier ones. A schedule is an
// entry's number.
class RecordedSpace : public Space {
 public:
  RecordedSpace(const RecordedSearch& recording, uint64_t seed)
      : recording_(recording), start_(recording.entries[std::mt19937_64(seed)() % recording.entries.size()]) {
    for (const RecordedSearch::Parameter& parameter : recording.parameters)
      numbers_.push_back(Numbers(parameter));
  }

  bool HasPrior() const override { return false; }

  Verdict Walk(const Chooser& choose, std::string* schedule) override {
    std::span<const RecordedSearch::Entry> left = recording_.entries;
    for (size_t i = 0; i < numbers_.size(); ++i) {
      if (numbers_[i].size() == 1) continue;
      const auto value = [&](const RecordedSearch::Entry& entry) { return numbers_[i][entry.values[i]]; };
      values_.clear();
      for (auto next = left.begin(); next != left.end();
           next = std::ranges::upper_bound(next, left.end(), values_.back(), {}, value))
        values_.push_back(value(*next));
      // It prefers a point drawn from the seed.
      const auto nearest = std::lower_bound(values_.begin(), values_.end() - 1, value(start_));
      const RecordedSearch::Parameter& parameter = recording_.parameters[i];
      const auto chosen = std::ranges::equal_range(
          left, choose({parameter.name, values_, *nearest, parameter.numeric, ""}), {}, value);
      left = {chosen.begin(), chosen.end()};
    }
    if (schedule != nullptr) *schedule = std::to_string(left.data() - recording_.entries.data());
    return {};
  }

 private:
  const RecordedSearch& recording_;
  const RecordedSearch::Entry& start_;
  std::vector<std::vector<int64_t>> numbers_;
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
