// Which schedule production uses for a workload.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

#include "results/database.h"
#include "search_spaces/schedule.h"

namespace hone {

enum class Match : uint8_t {
  kExact,    // tuned for this workload and hardware by this compiler build
  kStale,    // the same, by another build, and still legal
  kDefault,  // the analytic default
};

std::string_view Name(Match match);

struct Selection {
  Match match = Match::kDefault;
  Schedule schedule;
  std::optional<Champion> champion;  // unless the match is kDefault
  std::string reason;
};

// `database` may be null.
Selection Select(Database* database, const Workload& workload, const Target& target);

// The workload's arguments and constants, the match with its reason and time, and the schedule.
nlohmann::ordered_json Describe(const Workload& workload, const Target& target, const Selection& selection);

}  // namespace hone
