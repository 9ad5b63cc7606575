// The rules that map a group of stages onto Hopper's warpgroups.
#pragma once

#include <map>

#include "search_spaces/asker.h"
#include "search_spaces/gpu/warpgroup_plan.h"

namespace hone {

bool SuitsWarpgroups(const StageGraph& graph, const Group& group, const GpuHardware& gpu);

// What the rules have found to fit for one group. Finding it takes far longer than a walk should.
struct WarpgroupOffers {
  std::map<int64_t, std::map<int64_t, double>> tiles;           // modelled cycles, by rows and columns
  std::map<std::vector<int64_t>, std::vector<int64_t>> values;  // of the knob that follows these answers
};

// Sets the schedule of each stage of such a group.
void ChooseWarpgroups(const StageGraph& graph, const Group& group, const GpuHardware& gpu, const Asker& ask,
                      WarpgroupOffers& offers, Schedule& schedule);

}  // namespace hone
