#include "search_spaces/cpu/cpu_space.h"

#include <numeric>

#include "search_spaces/arithmetic.h"
#include "search_spaces/cpu/cache_tiles.h"
#include "search_spaces/cpu/thread_grids.h"
#include "search_spaces/graph/online.h"

namespace hone {
namespace {

// Starting a thread's share and waiting for it takes about this long.
constexpr double kLaunchCycles = 2500;
// Enough terms that rescaling the totals costs little beside them.
constexpr int64_t kOnlineStep = 256;

GraphPolicy Policy(int64_t threads) {
  const auto parts = [threads](double results, int64_t /*extent*/, double points) {
    const bool starved =
        results < static_cast<double>(32 * threads) && points >= static_cast<double>(threads << 15);
    return starved ? threads : 1;
  };
  // Steps pay where a mask lets them be left out, or where whole rows would crowd the cache.
  const auto favours_online = [](const StageGraph& graph, const Group& group) {
    const auto masked = [&](const auto& member) {
      const Stage& stage = graph.stages[member.first];
      return stage.SteppedAxis() >= 0 &&
             (Analyze(graph, stage).conditioned_axes >> stage.SteppedAxis() & 1) != 0;
    };
    return graph.SteppedExtent(group.host) > (std::ranges::any_of(group.axes, masked) ? 1 : 16) * kOnlineStep;
  };
  return {.most_parts = threads, .parts = parts, .favours_online = favours_online};
}

// What each axis of the host can be cut in multiples of.
std::vector<int64_t> Grains(const Stage& host, const Group& group, const Schedule& schedule) {
  std::vector<int64_t> grains = host.Extents();
  for (int axis = 0; axis < host.spatial; ++axis) {
    if ((group.tied >> axis & 1) == 0) continue;
    int64_t grain = 1;
    for (const auto& [stage, axes] : group.axes) {
      grain = std::min(std::lcm(grain, schedule.stages[stage].levels.back().sizes[axes[axis]]), grains[axis]);
    }
    grains[axis] = grain;
  }
  return grains;
}

// Threads cut a group in common multiples of its stages' register tiles. Where there are few tiles, those
// that divide a thread's share come first.
void PreferEvenShares(const Stage& host, const Group& group, int stage, int64_t threads,
                      std::vector<RegisterTile>& tiles) {
  std::ranges::stable_partition(tiles, [&](const RegisterTile& tile) {
    int64_t count = 1;
    bool divides = true;
    for (int axis = 0; axis < host.spatial; ++axis) {
      if ((group.tied >> axis & 1) == 0) continue;
      const int own = group.axes.at(stage)[axis];
      const int64_t size = tile.SizeAlong(own);
      count *= CeilDiv(host.axes[axis].extent, size);
      divides &= host.axes[axis].extent % size == 0;
    }
    return count >= 8 * threads || (divides && count % threads == 0);
  });
}

// Returns how many threads share the host, and narrows `sizes` to a thread's tile.
int64_t ChooseThreads(const Stage& host, const AccessPattern& pattern, const std::vector<int64_t>& grains,
                      int available, double cycles, const Asker& ask, std::vector<int64_t>& sizes) {
  int64_t tiles = 1;
  for (int axis = 0; axis < host.spatial; ++axis) tiles *= CeilDiv(sizes[axis], grains[axis]);
  std::vector<int64_t> counts;
  int64_t preferred = 0;
  for (int64_t count = std::min<int64_t>(available, tiles); count >= 1; count /= 2) {
    const double share = cycles / static_cast<double>(count);
    if (preferred == 0 && (count == 1 || share >= kLaunchCycles)) preferred = count;
    // Fewer threads are worth trying only while launches, or a shared core, might cost what they gain.
    const bool hopeless =
        preferred > count && share > 400 * kLaunchCycles && (count == 1 || counts.size() >= 2);
    if (!hopeless) counts.push_back(count);
  }
  const int64_t threads = ask.Size("threads", counts, preferred, "threads that share the stage");
  if (threads == 1) return 1;
  const std::vector<std::vector<int64_t>> grids =
      ListThreadGrids(host, pattern, grains, static_cast<int>(threads));
  // A grid is named by the axes that it divides, so that the choice means the same for another shape.
  std::vector<int64_t> names;
  for (const std::vector<int64_t>& grid : grids) {
    int64_t name = 0;
    for (int axis = 0; axis < host.spatial; ++axis) name |= grid[axis] < sizes[axis] ? int64_t{1} << axis : 0;
    while (std::ranges::count(names, name) > 0) name += int64_t{1} << host.spatial;
    names.push_back(name);
  }
  const int64_t chosen =
      ask.Kind("thread_axes", names, names[0], "a bit for each axis that the threads divide");
  sizes = grids[std::ranges::find(names, chosen) - names.begin()];
  return threads;
}

// How many points of an online reduction a step takes; 0 if the group has none.
int64_t ChooseStep(const StageGraph& graph, const Group& group, const Schedule& schedule, const Asker& ask) {
  const int64_t extent = graph.SteppedExtent(group.host);
  if (extent == 0) return 0;
  int64_t grain = 1;
  for (const auto& [stage, axes] : group.axes) {
    if (const int axis = graph.stages[stage].SteppedAxis(); axis >= 0)
      grain = std::min(std::lcm(grain, schedule.stages[stage].levels.back().sizes[axis]), extent);
  }
  const int64_t shortest = RoundUp(CeilDiv(extent, kMostOnlineSteps), grain);
  return ChooseEvenTile(ask, "online_step", "points of the online reduction in a step", extent, grain,
                        std::max(kOnlineStep, shortest), std::max(kOnlineStep / 8, shortest));
}

// Narrows `sizes` to a tile whose temporaries stay in cache. The last tied axis is cut to size, and
// the others as finely as they can be.
void ChooseGroupTile(const StageGraph& graph, const Group& group, const std::vector<int64_t>& grains,
                     int64_t step, const Hardware& hardware, const Asker& ask, std::vector<int64_t>& sizes) {
  const Stage& host = graph.stages[group.host];
  const int last = group.LastTied();
  double bytes_per_step = 0;
  bool contracts = false;
  for (const auto& [position, axes] : group.axes) {
    const Stage& stage = graph.stages[position];
    const double elements = stage.Points(stage.SpatialMask());
    const int stepped = stage.SteppedAxis();
    const double held = stepped >= 0 && stage.IsSpatial(stepped)
                            ? static_cast<double>(step) / static_cast<double>(stage.axes[stepped].extent)
                            : 1;
    bytes_per_step += static_cast<double>(Bytes(graph.tensors[stage.tensor].type)) * elements * held /
                      host.Points(group.tied);
    contracts |= stage.Points() > 8 * elements && elements > 8 * host.Points(group.tied);
  }
  for (int axis = 0; axis < last; ++axis) {
    if ((group.tied >> axis & 1) == 0) continue;
    sizes[axis] = std::min(sizes[axis], grains[axis]);
    bytes_per_step *= static_cast<double>(sizes[axis]);
  }
  const auto room = static_cast<double>(contracts ? hardware.l2_bytes / 4 : hardware.l1_bytes / 2);
  sizes[last] = ChooseEvenTile(ask, "group_tile", "tile in which the stages run together", sizes[last],
                               grains[last], static_cast<int64_t>(room / bytes_per_step), 1);
}

}  // namespace

CpuSpace::CpuSpace(const Program& program, const Target& target)
    : target_(target), graph_choices_(program, Policy(target.threads)) {}

const std::vector<RegisterTile>& CpuSpace::TilesFor(const GraphVariant& variant, const Group& group,
                                                    int stage) {
  const StageGraph& graph = variant.graph;
  std::vector<RegisterTile>& tiles = tiles_[&graph.stages[stage]];
  if (!tiles.empty()) return tiles;
  tiles = ListRegisterTiles(graph, graph.stages[stage], variant.patterns[stage], target_);
  if (target_.threads > 1 && group.axes.size() > 1)
    PreferEvenShares(graph.stages[group.host], group, stage, target_.threads, tiles);
  return tiles;
}

double CpuSpace::BuildGroup(const GraphVariant& variant, const Group& group, const Asker& ask,
                            Schedule& schedule) {
  const StageGraph& graph = variant.graph;
  const auto ask_for = [&](int stage) { return variant.AskerFor(stage, ask); };
  std::map<int, const RegisterTile*> tiles;
  double cycles = 0;
  for (const auto& [stage, axes] : group.axes) {
    tiles[stage] =
        &ChooseRegisterTile(graph.stages[stage], variant.patterns[stage], *target_.isa,
                            TilesFor(variant, group, stage), ask_for(stage), schedule.stages[stage]);
    cycles += tiles[stage]->cycles;
  }

  const Stage& host = graph.stages[group.host];
  const std::vector<int64_t> grains = Grains(host, group, schedule);
  std::vector<int64_t> sizes = host.Extents();
  std::vector<TileLevel> shared;
  const int64_t threads = ChooseThreads(host, variant.patterns[group.host], grains, target_.threads, cycles,
                                        ask_for(group.host), sizes);
  if (threads > 1) shared.push_back(MakeLevel(Binding::kCpuThread, sizes));
  Enclosure enclosure{.threaded = threads > 1, .in_group = group.axes.size() > 1};
  const int64_t step = schedule.stages[group.host].online_step =
      ChooseStep(graph, group, schedule, ask_for(group.host));
  if (enclosure.in_group) {
    ChooseGroupTile(graph, group, grains, step, target_.hardware, ask_for(group.host), sizes);
    shared.push_back(MakeLevel(Binding::kSerial, sizes));
  }
  enclosure.levels = Count(shared);

  for (const auto& [position, axes] : group.axes) {
    const Stage& stage = graph.stages[position];
    StageSchedule& own = schedule.stages[position];
    enclosure.sizes = stage.Extents();
    enclosure.internal = position != group.host;
    for (int axis = 0; axis < host.spatial; ++axis) {
      if ((group.tied >> axis & 1) != 0) enclosure.sizes[axes[axis]] = sizes[axis];
    }
    if (stage.SteppedAxis() >= 0) enclosure.sizes[stage.SteppedAxis()] = step;
    ChooseCacheTile(stage, variant.patterns[position], *tiles[position], target_.hardware, enclosure,
                    ask_for(position), own);
    enclosure.fresh_tensors.push_back(stage.tensor);
    if (position == group.host) {
      own.levels.insert(own.levels.begin(), shared.begin(), shared.end());
    } else {
      own.host = group.host;
      own.host_level = enclosure.levels - 1;
    }
  }
  return cycles / static_cast<double>(threads) + (threads > 1 ? kLaunchCycles : 0);
}

double CpuSpace::Build(const Chooser& choose, Schedule& schedule) {
  const Asker ask(choose);
  const GraphVariant& variant = graph_choices_.Choose(ask);
  schedule = {variant.rewrites, std::vector<StageSchedule>(variant.graph.stages.size())};
  double cycles = 1;
  for (const Group& group : variant.groups) cycles += BuildGroup(variant, group, ask, schedule);
  return cycles;
}

}  // namespace hone
