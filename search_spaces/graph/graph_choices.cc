#include "search_spaces/graph/graph_choices.h"

#include "search_spaces/arithmetic.h"
#include "search_spaces/graph/online.h"
#include "search_spaces/graph/rewrites.h"
#include "search_spaces/input_limits.h"

namespace hone {
namespace {

constexpr int kMaxInliningKnobs = 4;

// How many times each element of the stage would be computed, were it inlined.
double Recomputation(const StageGraph& graph, const Stage& stage) {
  double points = 0;
  for (const int position : graph.Consumers(stage.tensor)) {
    const Stage& consumer = graph.stages[position];
    const std::vector<Expr> operands = Operands(consumer);
    ForEachNode(consumer, [&](const Expr& node) {
      if (node->op != Op::kLoad || node->id != stage.tensor) return;
      points += std::ranges::count(operands, node) > 0 ? consumer.Points()
                                                       : consumer.Points(consumer.SpatialMask());
    });
  }
  return points / stage.Points();
}

// Inlines every reduction that can take its consumer as an epilogue.
void FuseEpilogues(GraphVariant& variant) {
  for (int stage = 0; stage < Count(variant.graph.stages);) {
    const int tensor = variant.graph.stages[stage].tensor;
    if (!variant.graph.stages[stage].reductions.empty() && InlineStage(variant.graph, tensor)) {
      variant.rewrites.inlined.push_back(tensor);
    } else {
      ++stage;
    }
  }
}

}  // namespace

Asker GraphVariant::AskerFor(int stage, const Asker& ask) const {
  return ask.Under(graph.stages.size() > 1 ? fmt::format("t{}.", graph.stages[stage].tensor) : "");
}

bool Fuse(GraphVariant& variant, int stage, int axis, bool seamless_only) {
  const int tensor = variant.graph.stages[stage].tensor;
  const bool fused = FuseAxes(variant.graph, tensor, axis, seamless_only);
  if (fused) variant.rewrites.fused_axes.push_back({tensor, axis});
  return fused;
}

GraphChoices::GraphChoices(const Program& program, GraphPolicy policy)
    : policy_(std::move(policy)), graph_(BuildStageGraph(program)) {
  GraphVariant preferred{.graph = graph_};
  int knobs = 0;
  for (const Stage& original : graph_.stages) {
    if (!original.reductions.empty() || graph_.tensors[original.tensor].role != Role::kTemporary) continue;
    const Stage& stage = preferred.graph.stages[preferred.graph.Producer(original.tensor)];
    const double repeats = Recomputation(preferred.graph, stage);
    const double wasted = (repeats - 1) * static_cast<double>(Cost(stage.value) - 1);
    StageGraph inlined = preferred.graph;
    if (!InlineStage(inlined, original.tensor)) continue;
    const bool open = repeats > 1 && wasted <= 16 * policy_.round_trip_cost && ++knobs <= kMaxInliningKnobs;
    inlinings_.push_back({original.tensor, wasted <= policy_.round_trip_cost, open});
    if (inlinings_.back().preferred) preferred.graph = std::move(inlined);
  }
  FuseEpilogues(preferred);
  for (const Group& group : LargestGroups(preferred.graph)) {
    can_group_ |= group.axes.size() > 1;
    prefers_groups_ &= group.axes.size() == 1 || policy_.favours(preferred.graph, group);
  }
  FindOnline(preferred.graph);
  FindSplit(preferred.graph);
}

void GraphChoices::FindOnline(const StageGraph& graph) {
  StageGraph online = graph;
  for (const Stage& stage : graph.stages) {
    if (MakeOnline(online, stage.tensor)) maxima_.push_back(stage.tensor);
  }
  for (const Group& group : SmallestGroups(online))
    prefers_online_ &= group.axes.size() == 1 || policy_.favours_online(online, group);
}

// The largest reduction that has more terms than results, or too few results to fill the target.
void GraphChoices::FindSplit(const StageGraph& graph) {
  double largest = 0;
  for (const Stage& stage : graph.stages) {
    if (policy_.most_parts == 1 || stage.reductions.size() != 1 || stage.Points() <= largest) continue;
    const int64_t extent = stage.axes[LongestReductionAxis(stage)].extent;
    const double results = stage.Points(stage.SpatialMask());
    const int64_t most = std::min({policy_.most_parts, extent / 2, int64_t{kMaxThreads}});
    const int64_t parts = std::clamp<int64_t>(policy_.parts(results, extent, stage.Points()), 1, most);
    if ((parts == 1 && 4 * results > static_cast<double>(extent)) ||
        (can_group_ && prefers_groups_ && results >= policy_.results_for_a_group))
      continue;
    largest = stage.Points();
    split_tensor_ = stage.tensor;
    preferred_parts_ = parts;
    split_parts_ = {1, std::min(most, 2 * parts), std::min(most, 8 * parts), CeilDiv(parts, 2),
                    CeilDiv(parts, 8)};
  }
}

const GraphVariant& GraphChoices::Choose(const Asker& ask) {
  std::vector<int64_t> answers;
  for (const Inlining& inlining : inlinings_) {
    const bool inlined = inlining.open
                             ? ask.Whether(fmt::format("inline{}", inlining.tensor), inlining.preferred,
                                           "compute this temporary where it is read")
                             : inlining.preferred;
    answers.push_back(inlined ? 1 : 0);
  }
  const bool online =
      !maxima_.empty() && ask.Whether("online", prefers_online_, "take a maximum and its sums in one pass");
  answers.push_back(online ? 1 : 0);
  answers.push_back(online ? 1
                           : ask.Size("split_reduction", split_parts_, preferred_parts_,
                                      "pieces of the longest reduction"));
  answers.push_back(
      can_group_ && !online &&
              ask.Whether("group", prefers_groups_, "compute stages inside their consumer's tiles")
          ? 1
          : 0);
  const auto known = variants_.find(answers);
  return known != variants_.end() ? known->second : variants_.emplace(answers, Build(answers)).first->second;
}

GraphVariant GraphChoices::Build(const std::vector<int64_t>& answers) const {
  GraphVariant variant{.graph = graph_};
  for (size_t i = 0; i < inlinings_.size(); ++i) {
    const int tensor = inlinings_[i].tensor;
    if (answers[i] != 0 && InlineStage(variant.graph, tensor)) variant.rewrites.inlined.push_back(tensor);
  }
  FuseEpilogues(variant);
  for (const int tensor : maxima_) {
    if (answers[inlinings_.size()] != 0 && MakeOnline(variant.graph, tensor))
      variant.rewrites.online.push_back(tensor);
  }
  const int64_t parts = answers[inlinings_.size() + 1];
  const bool split = SplitReduction(variant.graph, split_tensor_, parts);
  if (split) variant.rewrites.split_reductions.push_back({split_tensor_, parts});

  // The pieces of a split reduction are what threads share, so they are never inside another's tiles.
  variant.groups =
      answers.back() != 0 && !split ? LargestGroups(variant.graph) : SmallestGroups(variant.graph);
  for (Group& group : variant.groups) {
    if (group.axes.size() > 1) continue;
    const Stage& host = variant.graph.stages[group.host];
    for (int axis = Count(host.axes) - 2; axis >= 0; --axis)
      Fuse(variant, group.host, axis, /*seamless_only=*/true);
    policy_.fuse(variant, group.host);
    group = StartGroup(variant.graph, group.host);
  }
  for (const Stage& stage : variant.graph.stages) variant.patterns.push_back(Analyze(variant.graph, stage));
  return variant;
}

}  // namespace hone
