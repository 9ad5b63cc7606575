// A space of independent knobs, less the points that break a constraint.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "search_spaces/space.h"

namespace hone {

// For each dimension, a position in its values.
using Positions = std::vector<int>;

struct Grid {
  struct Dimension {
    std::string name;
    std::vector<int64_t> values;  // ascending
    int preferred = 0;            // a position
    bool ordered = true;
  };
  struct Constraint {
    std::string text;
    std::vector<int> dimensions;  // ascending: all that it reads
    std::function<bool(const Positions&)> holds;
  };

  std::vector<Dimension> dimensions;
  std::vector<Constraint> constraints;
  std::function<std::string(const Positions&)> schedule;
};

// A knob offers only the values that break no constraint with the earlier ones.
class GridSpace : public Space {
 public:
  explicit GridSpace(Grid grid);

  Verdict Walk(const Chooser& choose, std::string* schedule) override;
  bool HasPrior() const override { return false; }
  SpaceSize Size() override;

  // The preferred point, or if that is not valid the first that is, with later dimensions changing first.
  // Throws Error, naming the constraint most often broken, if none is found.
  const Positions& Preferred() const;

 private:
  // The first constraint that ends at `dimension` and is broken, or -1.
  int Broken(int dimension, const Positions& positions) const;
  // Calls `visit` on the group's valid points while it returns true. False if it ran out of steps.
  bool Enumerate(std::span<const int> group, Positions& positions, const std::function<bool()>& visit);

  Grid grid_;
  std::vector<std::vector<int>> ending_at_;  // constraints, by their last dimension
  std::vector<std::vector<int>> groups_;     // dimensions that constraints join
  std::vector<int64_t> breaks_;              // by constraint
  int64_t steps_left_ = 0;
  Positions preferred_;
  std::string why_empty_;
};

}  // namespace hone
