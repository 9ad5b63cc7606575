#include "search_spaces/grid.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

// About a second's worth of constraints.
constexpr int64_t kMostSteps = 10'000'000;

}  // namespace

GridSpace::GridSpace(Grid grid) : grid_(std::move(grid)), breaks_(grid_.constraints.size()) {
  // A point needs a knob to be told from no point.
  if (grid_.dimensions.empty()) grid_.dimensions.push_back({"", {0}});
  ending_at_.resize(grid_.dimensions.size());
  std::vector<int> labels(grid_.dimensions.size());
  std::iota(labels.begin(), labels.end(), 0);
  for (int i = 0; i < Count(grid_.constraints); ++i) {
    const std::vector<int>& joined = grid_.constraints[i].dimensions;
    ending_at_[joined.empty() ? 0 : joined.back()].push_back(i);
    for (const int dimension : joined)
      std::ranges::replace(labels, int{labels[dimension]}, int{labels[joined[0]]});
  }
  std::map<int, std::vector<int>> groups;
  for (int i = 0; i < Count(labels); ++i) groups[labels[i]].push_back(i);

  preferred_.resize(labels.size());
  for (const auto& [label, group] : groups) {
    bool found = false;
    steps_left_ = kMostSteps / 4;
    std::ranges::fill(breaks_, 0);
    const bool whole = Enumerate(groups_.emplace_back(group), preferred_, [&] { return !(found = true); });
    if (found) continue;
    why_empty_ = fmt::format("the search space has no valid point{}; the constraint broken most often is: {}",
                             whole ? "" : " among those tried",
                             grid_.constraints[std::ranges::max_element(breaks_) - breaks_.begin()].text);
    groups_ = {group};
    break;
  }
}

const Positions& GridSpace::Preferred() const {
  if (!why_empty_.empty()) throw Error(why_empty_);
  return preferred_;
}

int GridSpace::Broken(int dimension, const Positions& positions) const {
  for (const int i : ending_at_[dimension]) {
    if (!grid_.constraints[i].holds(positions)) return i;
  }
  return -1;
}

bool GridSpace::Enumerate(std::span<const int> group, Positions& positions,
                          const std::function<bool()>& visit) {
  const std::function<bool(size_t)> descend = [&](size_t depth) {
    if (depth == group.size()) return visit();
    const Grid::Dimension& dimension = grid_.dimensions[group[depth]];
    for (int step = 0; step < Count(dimension.values); ++step) {
      positions[group[depth]] = (dimension.preferred + step) % Count(dimension.values);
      const int broken = Broken(group[depth], positions);
      if (broken >= 0) ++breaks_[broken];
      if (--steps_left_ < 0 || (broken < 0 && !descend(depth + 1))) return false;
    }
    return true;
  };
  descend(0);
  return steps_left_ >= 0;
}

SpaceSize GridSpace::Size() {
  double points = 1;
  Positions positions(grid_.dimensions.size());
  steps_left_ = kMostSteps;
  for (const std::vector<int>& group : groups_) {
    double count = 0;
    if (!Enumerate(group, positions, [&] { return ++count > 0; }))
      return why_empty_.empty() ? Space::Size() : SpaceSize();
    points *= count;
  }
  return {std::min(points, 1e300), points < 0x1p53};
}

Verdict GridSpace::Walk(const Chooser& choose, std::string* schedule) {
  Positions positions = Preferred();
  std::vector<int64_t> offered;
  for (int i = 0; i < Count(positions); ++i) {
    const Grid::Dimension& dimension = grid_.dimensions[i];
    std::span<const int64_t> values = dimension.values;
    if (!ending_at_[i].empty()) {
      offered.clear();
      int broken = -1;
      for (positions[i] = 0; positions[i] < Count(values); ++positions[i]) {
        broken = Broken(i, positions);
        if (broken < 0) offered.push_back(values[positions[i]]);
      }
      if (offered.empty()) return {grid_.constraints[broken].text};
      values = offered;
    }
    const int64_t preferred =
        *std::lower_bound(values.begin(), values.end() - 1, dimension.values[preferred_[i]]);
    const int64_t chosen = choose({dimension.name, values, preferred, dimension.ordered, ""});
    positions[i] =
        static_cast<int>(std::ranges::lower_bound(dimension.values, chosen) - dimension.values.begin());
  }
  if (schedule != nullptr) *schedule = grid_.schedule(positions);
  return {};
}

}  // namespace hone
