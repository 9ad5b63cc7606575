// SIGINT and SIGTERM ask a tuning job to store what it has and end.
#pragma once

namespace hone {

// A second SIGINT ends the process at once. A second SIGTERM does not, since schedulers send several.
void CatchInterrupts();

// When the signal came, as Now() gives it; infinity if none has.
double InterruptedAt();

// Whether the first signal was SIGTERM, as from a scheduler, which waits longer than someone at a terminal
// does.
bool Terminated();

inline bool Interrupted() { return InterruptedAt() < 1e300; }

}  // namespace hone
