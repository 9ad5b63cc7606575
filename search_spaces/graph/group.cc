#include "search_spaces/graph/group.h"

#include <algorithm>
#include <numeric>

#include "search_spaces/arithmetic.h"

namespace hone {

int MatchingAxis(const Stage& producer, const Stage& consumer, const Node& load, int along) {
  for (size_t d = 0; d < load.indices.size(); ++d) {
    const int own = producer.subscripts[d].AsVariable();
    if (own >= 0 && load.indices[d].AsVariable() == along &&
        producer.axes[own].extent == consumer.axes[along].extent) {
      return own;
    }
  }
  return -1;
}

Group StartGroup(const StageGraph& graph, int host) {
  std::vector<int> axes(graph.stages[host].spatial);
  std::iota(axes.begin(), axes.end(), 0);
  return {host, graph.stages[host].SpatialMask(), {{host, axes}}};
}

bool JoinGroup(const StageGraph& graph, int stage, Group& group) {
  const Stage& producer = graph.stages[stage];
  const Stage& host = graph.stages[group.host];
  // A host of steps has the stages of its loop, and no others.
  if (producer.stepping ? producer.stepping->host != host.tensor
                        : graph.HostsSteps(stage) || graph.HostsSteps(group.host))
    return false;
  // What reads a running value reads its own point of it.
  std::vector<int> consumers = graph.Consumers(producer.tensor);
  std::erase_if(consumers, [&](int consumer) {
    const std::optional<Stepping>& stepping = graph.stages[consumer].stepping;
    return stepping && stepping->running == producer.tensor;
  });
  const auto in_group = [&](int consumer) { return group.axes.contains(consumer); };
  if (consumers.empty() || !std::ranges::all_of(consumers, in_group)) return false;

  uint64_t tied = group.tied;
  std::vector<int> axes(host.spatial, -1);
  for (const int consumer : consumers) {
    ForEachNode(graph.stages[consumer], [&](const Expr& load) {
      if (load->op != Op::kLoad || load->id != producer.tensor) return;
      for (int axis = 0; axis < Count(axes); ++axis) {
        if ((tied >> axis & 1) == 0) continue;
        const int own = MatchingAxis(producer, graph.stages[consumer], *load, group.axes.at(consumer)[axis]);
        if (own < 0 || (axes[axis] >= 0 && axes[axis] != own)) tied &= ~(uint64_t{1} << axis);
        axes[axis] = own;
      }
    });
  }
  if (tied == 0) return false;
  group.tied = tied;
  group.axes[stage] = std::move(axes);
  return true;
}

namespace {

std::vector<Group> FormGroups(const StageGraph& graph, bool largest) {
  std::vector<Group> groups;
  for (int stage = Count(graph.stages) - 1; stage >= 0; --stage) {
    const auto joins = [&](Group& group) { return JoinGroup(graph, stage, group); };
    if ((!largest && !graph.stages[stage].stepping) || std::ranges::none_of(groups, joins))
      groups.push_back(StartGroup(graph, stage));
  }
  std::ranges::reverse(groups);
  return groups;
}

}  // namespace

std::vector<Group> LargestGroups(const StageGraph& graph) { return FormGroups(graph, /*largest=*/true); }
std::vector<Group> SmallestGroups(const StageGraph& graph) { return FormGroups(graph, /*largest=*/false); }

}  // namespace hone
