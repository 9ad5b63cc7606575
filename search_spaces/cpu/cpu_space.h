#pragma once

#include <map>
#include <vector>

#include "search_spaces/cpu/register_tiles.h"
#include "search_spaces/graph/graph_choices.h"
#include "search_spaces/schedule_space.h"

namespace hone {

// The schedules of a program on a CPU.
class CpuSpace : public ScheduleSpace {
 public:
  CpuSpace(const Program& program, const Target& target);

  double Build(const Chooser& choose, Schedule& schedule) override;

 private:
  const std::vector<RegisterTile>& TilesFor(const GraphVariant& variant, const Group& group, int stage);
  double BuildGroup(const GraphVariant& variant, const Group& group, const Asker& ask, Schedule& schedule);

  Target target_;
  GraphChoices graph_choices_;
  std::map<const Stage*, std::vector<RegisterTile>> tiles_;
};

}  // namespace hone
