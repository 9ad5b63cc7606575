#include "search_spaces/graph/graph_choices.h"

#include "search_spaces/arithmetic.h"
#include "search_spaces/graph/rewrites.h"
#include "search_spaces/input_limits.h"

namespace hone {
namespace {

constexpr int kMaxInliningKnobs = 4;
// Writing an element and reading it back costs about this many instructions.
constexpr double kRoundTripCost = 4;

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

void FuseAllAxes(GraphVariant& variant, int stage) {
  const int tensor = variant.graph.stages[stage].tensor;
  for (int axis = Count(variant.graph.stages[stage].axes) - 2; axis >= 0; --axis) {
    if (FuseAxes(variant.graph, tensor, axis)) variant.rewrites.fused_axes.push_back({tensor, axis});
  }
}

}  // namespace

GraphChoices::GraphChoices(const Program& program, int64_t workers) : graph_(BuildStageGraph(program)) {
  GraphVariant preferred{.graph = graph_};
  int knobs = 0;
  for (const Stage& original : graph_.stages) {
    if (!original.reductions.empty() || graph_.tensors[original.tensor].role != Role::kTemporary) continue;
    const Stage& stage = preferred.graph.stages[preferred.graph.Producer(original.tensor)];
    const double repeats = Recomputation(preferred.graph, stage);
    const double wasted = (repeats - 1) * static_cast<double>(Cost(stage.value) - 1);
    StageGraph inlined = preferred.graph;
    if (!InlineStage(inlined, original.tensor)) continue;
    const bool open = repeats > 1 && wasted <= 16 * kRoundTripCost && ++knobs <= kMaxInliningKnobs;
    inlinings_.push_back({original.tensor, wasted <= kRoundTripCost, open});
    if (inlinings_.back().preferred) preferred.graph = std::move(inlined);
  }
  FuseEpilogues(preferred);
  can_group_ = LargestGroups(preferred.graph).size() < preferred.graph.stages.size();
  FindSplit(preferred.graph, workers);
}

// The largest reduction with more terms than results is the one worth splitting.
void GraphChoices::FindSplit(const StageGraph& graph, int64_t workers) {
  double largest = 0;
  for (const Stage& stage : graph.stages) {
    if (workers == 1 || stage.reductions.size() != 1 || stage.Points() <= largest) continue;
    const int64_t extent = stage.axes[LongestReductionAxis(stage)].extent;
    const double results = stage.Points(stage.SpatialMask());
    if (4 * results > static_cast<double>(extent)) continue;
    largest = stage.Points();
    split_tensor_ = stage.tensor;
    const int64_t parts = std::min({workers, extent / 2, int64_t{kMaxThreads}});
    split_parts_ = {1, parts, std::max<int64_t>(parts / 4, 1)};
    const bool starved =
        results < static_cast<double>(32 * workers) && largest >= static_cast<double>(parts << 15);
    preferred_parts_ = starved ? parts : 1;
  }
}

std::vector<int64_t> GraphChoices::Ask(const Asker& ask) const {
  std::vector<int64_t> answers;
  for (const Inlining& inlining : inlinings_) {
    const bool inlined = inlining.open
                             ? ask.Whether(fmt::format("inline{}", inlining.tensor), inlining.preferred,
                                           "compute this temporary where it is read")
                             : inlining.preferred;
    answers.push_back(inlined ? 1 : 0);
  }
  answers.push_back(
      ask.Size("split_reduction", split_parts_, preferred_parts_, "pieces of the longest reduction"));
  answers.push_back(
      can_group_ && ask.Whether("group", true, "compute stages inside their consumer's tiles") ? 1 : 0);
  return answers;
}

GraphVariant GraphChoices::Build(const std::vector<int64_t>& answers) const {
  GraphVariant variant{.graph = graph_};
  for (size_t i = 0; i < inlinings_.size(); ++i) {
    const int tensor = inlinings_[i].tensor;
    if (answers[i] != 0 && InlineStage(variant.graph, tensor)) variant.rewrites.inlined.push_back(tensor);
  }
  FuseEpilogues(variant);
  const int64_t parts = answers[inlinings_.size()];
  const bool split = SplitReduction(variant.graph, split_tensor_, parts);
  if (split) variant.rewrites.split_reductions.push_back({split_tensor_, parts});

  // The pieces of a split reduction are what threads share, so they are never inside another's tiles.
  if (answers.back() != 0 && !split) {
    variant.groups = LargestGroups(variant.graph);
  } else {
    for (int stage = 0; stage < Count(variant.graph.stages); ++stage)
      variant.groups.push_back(StartGroup(variant.graph, stage));
  }
  for (Group& group : variant.groups) {
    if (group.axes.size() > 1) continue;
    FuseAllAxes(variant, group.host);
    group = StartGroup(variant.graph, group.host);
  }
  return variant;
}

}  // namespace hone
