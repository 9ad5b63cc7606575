// Runs GPU code on the CPU, and reports what a card would only sometimes show: accesses that are out of
// bounds or misaligned, races in shared memory, and barriers that not every thread reaches.
#pragma once

#include "runtime/gpu/gpu.h"

namespace hone {

// Its device memory is host memory, and everything finishes before the call that enqueues it returns.
std::shared_ptr<Gpu> OpenEmulator();

}  // namespace hone
