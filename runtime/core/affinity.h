// Which CPUs the process may use. Linux keeps a mask only for each thread, and programs pin theirs.
#pragma once

#include <functional>
#include <vector>

namespace hone {

// The process's CPUs, ascending: those that it had when hone was loaded, those of any of its threads, and the
// places of its OpenMP runtime, within its cpuset. So `taskset` limits them, and a pinned thread does not.
// The child of a fork that moves itself to other CPUs has only those.
std::vector<int> AllowedCpus();

// Calls `body` with the calling thread's mask set to these CPUs, which the threads that it starts inherit.
void RunOn(const std::vector<int>& cpus, const std::function<void()>& body);

// Moves the calling thread off `cpu`, if it is there and may run elsewhere. Its mask stays as it was.
void LeaveCpu(int cpu);

}  // namespace hone
