// SIGINT and SIGTERM ask a tuning job to store what it has and end.
#pragma once

namespace hone {

// A second signal ends the process at once.
void CatchInterrupts();

// When the signal came, as Now() gives it; infinity if none has.
double InterruptedAt();

inline bool Interrupted() { return InterruptedAt() < 1e300; }

}  // namespace hone
