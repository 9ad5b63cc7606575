#pragma once

#include "tuner/measure/device.h"

namespace hone {

// The whole life of a worker process: answers its supervisor's requests, and dies with it.
void ServeAsWorker(const DeviceFactory& factory);

}  // namespace hone
