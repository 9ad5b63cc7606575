#pragma once

#include "runtime/gpu/gpu.h"
#include "runtime/kernel_compiler.h"
#include "tuner/measure/device.h"
#include "tuner/measure/reference_cache.h"

namespace hone {

// Turns a schedule's text into object code with the entry points of codegen/abi.h. Thread-safe.
using FrontEnd = std::function<KernelObject(const Program&, const Target&, const std::string& schedule)>;

// The front end for kernels in hone's own language.
KernelObject CompileSchedule(const Program& program, const Target& target, const std::string& schedule);

// Throws Error if the workload is too large for this machine, or cannot be checked.
std::unique_ptr<Device> OpenDevice(const OpenRequest& request, FrontEnd front_end = CompileSchedule);

struct DeviceSetting {
  Program program;
  Target target;
  uint64_t seed = 0;
  FrontEnd front_end;
  const ReferenceCache* references = nullptr;
};
std::unique_ptr<Device> OpenCpuDevice(DeviceSetting setting);
std::unique_ptr<Device> OpenGpuDevice(DeviceSetting setting);
// For a user's own source.
std::unique_ptr<Device> OpenProblemDevice(Workload workload, const Target& target,
                                          const OpenRequest& request);

// What `check` finds, or why the device refused it: a launch that is too large, or memory that it lacks.
std::optional<std::string> FaultOrRefusal(const std::function<std::optional<std::string>()>& check);

// Throws Error if a kernel that is known to be good fails on the GPU.
std::shared_ptr<Gpu> OpenSoundGpu(const Target& target);

}  // namespace hone
