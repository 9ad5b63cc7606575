// What generated code calls to use threads. Nothing in this folder depends on LLVM.
#pragma once

#include <cstdint>

namespace hone {

using Task = void(void* closure, int64_t index);

// Runs task(closure, i) for each i below `count`, in any order and on any threads, and then returns.
using Launcher = void(void* context, Task* task, void* closure, int64_t count);

// Replaces the built-in pool for the whole process; null brings it back.
void SetLauncher(Launcher* launcher, void* context);

// The function that generated code knows as hone_parallel_for.
void ParallelFor(Task* task, void* closure, int64_t count);

}  // namespace hone
