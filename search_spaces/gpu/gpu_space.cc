#include "search_spaces/gpu/gpu_space.h"

#include "search_spaces/arithmetic.h"
#include "search_spaces/gpu/stage_rules.h"
#include "search_spaces/graph/online.h"

namespace hone {
namespace {

constexpr double kRoundTripCost = 32;
constexpr int64_t kLeastPartExtent = 512;
constexpr double kThreadsPerMultiprocessor = 2048;
// Two tiles of so many points of an online reduction leave room for its totals in shared memory.
constexpr int64_t kPointsPerStep = kSharedTemporaryBytes / 32;

// Makes a convolution one matrix product: of all the axes that play the row's part, and of all the
// reduction's axes if the last is too short for a step.
void FuseForContraction(GraphVariant& variant, int position) {
  const Stage& stage = variant.graph.stages[position];
  for (bool fused = true; fused;) {
    const AccessPattern pattern = Analyze(variant.graph, stage);
    const int row = ContractionRow(stage, pattern);
    if (row < 0) return;
    const auto alike = [&](const Access& access) {
      return access.operand < 0 || access.Uses(row - 1) == access.Uses(row);
    };
    fused = (row > 0 && std::ranges::all_of(pattern.accesses, alike) &&
             Fuse(variant, position, row - 1, false)) ||
            (stage.axes.back().extent < kMatrixSide && Fuse(variant, position, Count(stage.axes) - 2, false));
  }
}

GraphPolicy Policy(const GpuHardware& gpu) {
  const double multiprocessors = gpu.multiprocessors;
  // Threads of a block can share a reduction too, but only blocks reach the other multiprocessors.
  const auto parts = [=](double results, int64_t extent, double /*points*/) {
    const double wanted = multiprocessors * (results > 256 ? kThreadsPerMultiprocessor : 4) / results;
    return PowersOfTwo(1, std::min(static_cast<int64_t>(wanted),
                                   extent / (results > 256 ? kLeastPartExtent : 16 * kLeastPartExtent)))
        .back();
  };
  const auto favours = [](const StageGraph& graph, const Group& group) {
    return std::ranges::none_of(group.axes, [&](const auto& member) {
      const Stage& stage = graph.stages[member.first];
      return ContractionRow(stage, Analyze(graph, stage)) >= 0;
    });
  };
  // Past the size of L2, a temporary costs more than rescaling does.
  const auto favours_online = [l2_bytes = gpu.l2_bytes](const StageGraph& graph, const Group& group) {
    return std::ranges::any_of(group.axes, [&](const auto& member) {
      const Stage& stage = graph.stages[member.first];
      return !stage.reductions.empty() && graph.tensors[stage.tensor].SizeBytes() > l2_bytes;
    });
  };
  return {.round_trip_cost = kRoundTripCost,
          .most_parts = 1024,
          .parts = parts,
          .results_for_a_group = 2 * multiprocessors,
          .favours = favours,
          .favours_online = favours_online,
          .fuse = FuseForContraction};
}

}  // namespace

GpuSpace::GpuSpace(const Program& program, const Target& target)
    : gpu_(target.hardware.gpu), graph_choices_(program, Policy(gpu_)) {}

void GpuSpace::BuildGroup(const GraphVariant& variant, const Group& group, const Asker& ask,
                          Schedule& schedule) const {
  const StageGraph& graph = variant.graph;
  const auto on = [&](int stage) {
    return GpuStage{graph, graph.stages[stage], variant.patterns[stage], gpu_};
  };
  const Stage& host = graph.stages[group.host];
  const Asker for_host = variant.AskerFor(group.host, ask);
  if (group.axes.size() == 1) {
    const bool contracts = ContractionRow(host, variant.patterns[group.host]) >= 0 &&
                           for_host.Whether("shared_tiles", true, "stage the operands in shared memory");
    schedule.stages[group.host] = contracts ? ChooseContraction(on(group.host), for_host)
                                            : ChooseStream(on(group.host), std::nullopt, for_host);
    return;
  }

  // A block takes a few points of the last tied axis, and all of the axes that are not tied.
  const int last = group.LastTied();
  double widest = 1;
  bool coalesces = false;
  for (const auto& [stage, axes] : group.axes) {
    widest = std::max(widest, graph.stages[stage].Points() / host.Points(group.tied));
    coalesces |= graph.stages[stage].Points() > host.Points(group.tied) &&
                 CoalescingAxis(graph.stages[stage], variant.patterns[stage]) == axes[last];
  }
  const int64_t across =
      std::clamp<int64_t>(CeilPower(static_cast<int64_t>(std::min(widest, 1e9)) / 32), 8, kMaxBlockThreads);
  const int64_t threads = for_host.Size("threads", PowersOfTwo(64, kMaxBlockThreads),
                                        std::max<int64_t>(across, 128), "threads in a block");
  const int64_t stepped = graph.SteppedExtent(group.host);
  const int64_t shortest_step = CeilPower(CeilDiv(stepped, kMostOnlineSteps));
  const int64_t most = std::min(
      {threads / 4, CeilPower(host.axes[last].extent), std::max<int64_t>(kPointsPerStep / shortest_step, 1)});
  const int64_t size = for_host.Size("group_tile", PowersOfTwo(1, most),
                                     std::clamp<int64_t>(coalesces ? kWarpSize : threads / across, 1, most),
                                     "rows that a block takes");
  int64_t step = 0;
  if (stepped > 0) {
    const int64_t longest = std::clamp(kPointsPerStep / size, shortest_step, CeilPower(stepped));
    step = for_host.Size("online_step", PowersOfTwo(std::max(longest / 4, shortest_step), longest), longest,
                         "points of the online reduction in a step");
  }
  for (const auto& [stage, axes] : group.axes) {
    BlockShare share{threads, 0, axes[last], size, step};
    for (int axis = 0; axis <= last; ++axis)
      share.tied |= (group.tied >> axis & 1) != 0 ? uint64_t{1} << axes[axis] : 0;
    schedule.stages[stage] = ChooseStream(on(stage), share, variant.AskerFor(stage, ask));
    if (stage != group.host) schedule.stages[stage].host = group.host;
  }
  schedule.stages[group.host].online_step = step;
}

double GpuSpace::Build(const Chooser& choose, Schedule& schedule) {
  const Asker ask(choose);
  const GraphVariant& variant = graph_choices_.Choose(ask);
  schedule = {variant.rewrites, std::vector<StageSchedule>(variant.graph.stages.size())};
  for (const Group& group : variant.groups) BuildGroup(variant, group, ask, schedule);
  return 1;
}

}  // namespace hone
