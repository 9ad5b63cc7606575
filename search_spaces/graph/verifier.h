// Checks that every read comes after the write that completes its value. Default and borrowed schedules are
// never compared with the reference, so this runs on every schedule, after each rewrite. It shares no logic
// with the rewrites whose mistakes it is to catch.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "search_spaces/graph/group.h"

namespace hone {

// Describes the first fault in the order of the stages, or in what crosses the loop of an online reduction.
std::optional<std::string> FindFault(const StageGraph& graph);

// The same for the order in which `groups` run, and for what lives only in a group's tiles.
std::optional<std::string> FindFault(const StageGraph& graph, std::span<const Group> groups);

}  // namespace hone
