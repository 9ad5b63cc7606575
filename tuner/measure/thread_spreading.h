#pragma once

namespace hone {

// Moves each running thread of this process that shares a CPU with another to a CPU that has none, if its
// affinity allows one. Threads that are woken together are often queued together, and the scheduler takes
// longer than a sample to part them.
void SpreadThreads();

}  // namespace hone
