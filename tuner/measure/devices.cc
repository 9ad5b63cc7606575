#include "tuner/measure/devices.h"

#include "runtime/hardware.h"
#include "tuner/measure/checker.h"

namespace hone {

KernelObject CompileSchedule(const Program& program, const Target& target, const std::string& schedule) {
  return KernelCompiler::Shared().Compile(program, target, ScheduleFromJson(schedule));
}

std::unique_ptr<Device> OpenDevice(const OpenRequest& request, FrontEnd front_end) {
  DeviceSetting setting{BindWorkload(request.workload).program, HostTarget(request.target), request.seed,
                        std::move(front_end)};
  RequireMemory(TuningBytes(setting.program), "tuning this workload");
  return (setting.target.IsGpu() ? OpenGpuDevice : OpenCpuDevice)(std::move(setting));
}

}  // namespace hone
