// Other libraries' versions of the built-in kernels.
#pragma once

#include <functional>

#include "benchmarks/tensors.h"
#include "search_spaces/workload.h"

namespace hone {

// Sets the library up for a workload, packing exactly those inputs that are const, and returns what
// runs it on `tensors`. Empty if the library has no such operation.
using Peer = std::function<void()>(const Workload& workload, const Tensors& tensors, int threads);

Peer OneDnn;
Peer OpenBlas;
Peer Xsmm;

}  // namespace hone
