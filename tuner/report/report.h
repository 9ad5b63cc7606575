#pragma once

#include "results/database.h"
#include "search_spaces/suite.h"

namespace hone {

// One HTML page on the suite's workloads, or with an empty suite on all. Improvements and failures are those
// from `since` on, in Unix seconds.
std::string Report(Database& database, const Suite& suite, double since);

}  // namespace hone
