#pragma once

#include "search_spaces/graph/graph_choices.h"
#include "search_spaces/schedule_space.h"

namespace hone {

// The schedules of a program on a GPU: one launch for each group of stages.
class GpuSpace : public ScheduleSpace {
 public:
  GpuSpace(const Program& program, const Target& target);

  double Build(const Chooser& choose, Schedule& schedule) override;

 private:
  void BuildGroup(const GraphVariant& variant, const Group& group, const Asker& ask,
                  Schedule& schedule) const;

  GpuHardware gpu_;
  GraphChoices graph_choices_;
};

}  // namespace hone
