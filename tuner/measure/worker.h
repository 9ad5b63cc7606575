#pragma once

#include "tuner/measure/device.h"
#include "tuner/measure/reference_cache.h"
#include "tuner/measure/status_board.h"

namespace hone {

// What a device has in a worker only.
struct WorkerFacilities {
  StatusBoard& board;
  ReferenceCache references;
};

// The whole life of a worker process: answers its supervisor's requests, and dies with it.
void ServeAsWorker(const DeviceFactory& factory);

}  // namespace hone
