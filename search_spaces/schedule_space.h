#pragma once

#include <memory>

#include "search_spaces/program.h"
#include "search_spaces/schedule.h"
#include "search_spaces/space.h"
#include "search_spaces/target.h"
#include "search_spaces/workload.h"

namespace hone {

// The schedules of a program on a target. Its knobs follow from access patterns alone.
class ScheduleSpace : public Space {
 public:
  // A walk, with the schedule as a value. Returns its modelled cost.
  virtual double Build(const Chooser& choose, Schedule& schedule) = 0;

  Verdict Walk(const Chooser& choose, std::string* schedule) final;
};

std::unique_ptr<ScheduleSpace> MakeSpace(const Program& program, const Target& target);

// The space's preferred point: the schedule that the model alone expects to be fastest.
Schedule DefaultSchedule(const Program& program, const Target& target);

// For a workload of either kind, with schedules as text. These throw Error. The space refers to the workload.
std::unique_ptr<Space> MakeSpace(const Workload& workload, const Target& target);
std::string DefaultSchedule(const Workload& workload, const Target& target);
// The schedule as it is stored. With a target, it must be legal there.
std::string NormalSchedule(const Workload& workload, const std::string& schedule,
                           const Target* target = nullptr);

}  // namespace hone
