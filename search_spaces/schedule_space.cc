#include "search_spaces/schedule_space.h"

#include "search_spaces/cpu/cpu_space.h"
#include "search_spaces/gpu/gpu_space.h"
#include "search_spaces/legality.h"
#include "search_spaces/problem/problem.h"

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

std::unique_ptr<Space> MakeSpace(const Workload& workload, const Target& target) {
  if (workload.problem) return MakeParameterSpace(workload.problem->parameters);
  return MakeSpace(workload.program, target);
}

std::string DefaultSchedule(const Workload& workload, const Target& target) {
  if (!workload.problem) return ToJson(DefaultSchedule(workload.program, target));
  return ScheduleOf(workload.problem->parameters, DefaultConfiguration(workload.problem->parameters));
}

std::string NormalSchedule(const Workload& workload, const std::string& schedule, const Target* target) {
  if (workload.problem)
    return ScheduleOf(workload.problem->parameters, ConfigurationOf(workload.problem->parameters, schedule));
  const Schedule parsed = ScheduleFromJson(schedule);
  if (target != nullptr) ApplySchedule(workload.program, *target, parsed);
  return ToJson(parsed);
}

}  // namespace hone
