#pragma once

#include "results/database.h"
#include "tuner/report/html.h"

namespace hone {

// A section with charts of the benchmarks recorded on main, or nothing if there are none.
Html Trends(Database& database);

}  // namespace hone
