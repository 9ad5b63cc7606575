#include "tuner/measure/devices.h"

#include "runtime/hardware.h"
#include "tuner/measure/checker.h"
#include "tuner/measure/worker.h"

namespace hone {

KernelObject CompileSchedule(const Program& program, const Target& target, const std::string& schedule) {
  return KernelCompiler::Shared().Compile(program, target, ScheduleFromJson(schedule));
}

std::optional<std::string> FaultOrRefusal(const std::function<std::optional<std::string>()>& check) {
  try {
    return check();
  } catch (const DeviceFault&) {
    throw;
  } catch (const Error& error) {
    return error.what();
  }
}

std::unique_ptr<Device> OpenDevice(const OpenRequest& request, FrontEnd front_end) {
  Workload workload = BindWorkload(request.workload);
  if (!request.id.empty() && workload.id != request.id) Fail("its source has changed since the tuning began");
  const Target target = HostTarget(request.target);
  RequireMemory(TuningBytes(workload.program), "tuning this workload");
  if (workload.problem) return OpenProblemDevice(std::move(workload), target, request);
  DeviceSetting setting{std::move(workload.program), target, request.seed, std::move(front_end)};
  if (request.worker != nullptr) setting.references = &request.worker->references;
  return (setting.target.IsGpu() ? OpenGpuDevice : OpenCpuDevice)(std::move(setting));
}

}  // namespace hone
