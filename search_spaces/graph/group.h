// Stages that can be computed inside the tiles of a later one.
#pragma once

#include <bit>
#include <cstdint>
#include <map>
#include <vector>

#include "search_spaces/graph/stage_graph.h"

namespace hone {

// An axis of the host is tied if cutting it cuts every member along an axis of its own, so that each
// piece of a member is needed by one tile of the host alone. Nothing is then computed twice.
struct Group {
  int host = 0;
  uint64_t tied = 0;  // a mask of the host's spatial axes
  // For each stage, the host included: its own axis for each tied axis of the host.
  std::map<int, std::vector<int>> axes;

  int LastTied() const { return 63 - std::countl_zero(tied); }
};

// The producer's axis that `load` walks with the consumer's axis `along`, alone and in full; or -1.
int MatchingAxis(const Stage& producer, const Stage& consumer, const Node& load, int along);

Group StartGroup(const StageGraph& graph, int host);

// Adds `stage` if all of its consumers are in the group and at least one axis stays tied. Add later
// stages first.
bool JoinGroup(const StageGraph& graph, int stage, Group& group);

// Every stage, ordered by host: in as few groups as JoinGroup allows, or in as many as online reductions do.
std::vector<Group> LargestGroups(const StageGraph& graph);
std::vector<Group> SmallestGroups(const StageGraph& graph);

}  // namespace hone
