#pragma once

#include <map>
#include <vector>

#include "search_spaces/cpu/register_tiles.h"
#include "search_spaces/graph/graph_choices.h"
#include "search_spaces/target.h"

namespace hone {

// The schedules of a program on a CPU. Its knobs follow from access patterns alone, and its preferred
// point is the default schedule.
class CpuSpace : public Space {
 public:
  CpuSpace(const Program& program, const Target& target);

  Verdict Walk(const Chooser& choose, std::string* schedule) override;

  // The same walk, with the schedule as a value. Returns modelled cycles.
  double Build(const Chooser& choose, Schedule& schedule);

 private:
  struct Variant : GraphVariant {
    std::vector<AccessPattern> patterns;
    std::vector<std::vector<RegisterTile>> tiles;
  };

  const Variant& VariantFor(const std::vector<int64_t>& answers);
  double BuildGroup(const Variant& variant, const Group& group, const Asker& ask, Schedule& schedule) const;

  Target target_;
  GraphChoices graph_choices_;
  std::map<std::vector<int64_t>, Variant> variants_;
};

// The schedule that the model alone expects to be fastest.
Schedule DefaultSchedule(const Program& program, const Target& target);

}  // namespace hone
