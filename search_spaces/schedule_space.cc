#include "search_spaces/schedule_space.h"

#include "search_spaces/cpu/cpu_space.h"
#include "search_spaces/gpu/gpu_space.h"

namespace hone {

Verdict ScheduleSpace::Walk(const Chooser& choose, std::string* schedule) {
  Schedule built;
  const double cost = Build(choose, built);
  if (schedule != nullptr) *schedule = ToJson(built);
  return {.modelled_cost = cost};
}

std::unique_ptr<ScheduleSpace> MakeSpace(const Program& program, const Target& target) {
  if (target.IsGpu()) return std::make_unique<GpuSpace>(program, target);
  return std::make_unique<CpuSpace>(program, target);
}

Schedule DefaultSchedule(const Program& program, const Target& target) {
  Schedule schedule;
  MakeSpace(program, target)->Build(ChoosePreferred, schedule);
  return schedule;
}

}  // namespace hone
