// A workload of either kind and its schedule, to object code.
#pragma once

#include "runtime/kernel_compiler.h"
#include "search_spaces/workload.h"

namespace hone {

// `inspect` may change the options of the kernel's own code, and set hooks. Thread-safe. Throws Error or
// jit::Error.
KernelObject CompileWorkload(
    const Workload& workload, const Target& target, const std::string& schedule,
    const std::function<void(jit::CompileOptions&)>& inspect = [](jit::CompileOptions&) {});

}  // namespace hone
