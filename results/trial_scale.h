#pragma once

#include <string>

#include "results/database.h"

namespace hone {

// The times of a context's trials are ratios to one another, on a scale that its first race set. This
// multiplies them all by the factor that gives the latest trial of `schedule` the time `time_ns`, if that is
// below 1. So two tuners that find the same error correct it once.
void LowerTrialScale(Database& database, const Context& context, const std::string& schedule, double time_ns);

}  // namespace hone
