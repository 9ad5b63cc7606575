#pragma once

#include "runtime/gpu/gpu.h"

namespace hone {

// `device` is as in Target. Both throw Error if there is no such device, or it is older than sm_80.
void DescribeCudaDevice(int device, Hardware& hardware);

// It works in the calling thread's context if that is on the device, and else in the device's primary one.
std::shared_ptr<Gpu> OpenCudaDevice(int device);

}  // namespace hone
