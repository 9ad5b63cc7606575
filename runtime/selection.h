// Which schedule production uses for a workload.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

#include "results/database.h"

namespace hone {

enum class Match : uint8_t {
  kExact,       // tuned for this workload and hardware by this compiler build
  kStale,       // the same, by another build, and still legal
  kNearest,     // adapted from another shape's
  kCompatible,  // adapted from other hardware's, or another thread count's or cache mode's
  kDefault,     // the analytic default
};

std::string_view Name(Match match);

struct Selection {
  Match match = Match::kDefault;
  std::string schedule;
  std::optional<Champion> champion;  // unless the match is kDefault
  std::string reason;
  std::string database;  // the path of the one that has the champion
};

// Takes the best kind of match that any of `layers` has, from the first that has it. The marks and rulings of
// all of them count. Throws Error if only the default schedule is left, and that has been found wrong.
Selection Select(std::span<Database> layers, const Workload& workload, const Target& target);

// For production, to which a locked database is no error: if not even a snapshot can be had, the first
// gives the default schedule, and the second leaves the file to be checked when it is read.
Selection SelectFromFiles(std::span<const std::string> paths, const Workload& workload, const Target& target);
void CheckDatabaseFile(const std::string& path);

// The workload's arguments and constants, the match with its reason and time, and the schedule.
nlohmann::ordered_json Describe(const Workload& workload, const Target& target, const Selection& selection);

}  // namespace hone
