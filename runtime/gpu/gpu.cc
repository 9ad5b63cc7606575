#include "runtime/gpu/gpu.h"

#include "runtime/emulator/emulator.h"
#include "runtime/gpu/cuda_gpu.h"

namespace hone {

std::shared_ptr<Gpu> OpenGpu(const Target& target) {
  HONE_CHECK(target.IsGpu());
  return target.kind == DeviceKind::kCuda ? OpenCudaDevice(target.device) : OpenEmulator();
}

}  // namespace hone
