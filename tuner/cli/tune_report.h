#pragma once

#include "search_spaces/suite.h"
#include "tuner/search/workload_tuner.h"

namespace hone {

// The closing table of `hone tune`, or its JSON.
void PrintTuneReport(const Suite& suite, const Target& target, const std::vector<TuneResult>& results,
                     double seconds, bool json);

}  // namespace hone
