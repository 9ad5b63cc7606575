#include "search_spaces/graph/stage_graph.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "search_spaces/arithmetic.h"
#include "search_spaces/graph/twin_products.h"
#include "search_spaces/input_limits.h"

namespace hone {
namespace {

// All expressions of a stage under one root, so that walks see shared nodes once.
Expr Bundle(const Stage& stage) {
  Node bundle;
  for (const Reduction& reduction : stage.reductions) bundle.operands.push_back(reduction.term);
  bundle.operands.push_back(stage.value);
  return Make(std::move(bundle));
}

void DropUnitAxes(Stage& stage) {
  std::vector<Index> values;
  std::vector<Axis> kept;
  int spatial = 0;
  for (int axis = 0; axis < Count(stage.axes); ++axis) {
    const bool unit = stage.axes[axis].extent == 1;
    values.push_back(unit ? 0 : Index::Variable(Count(kept)));
    if (!unit) kept.push_back(stage.axes[axis]);
    if (stage.IsSpatial(axis)) spatial = Count(kept);
  }
  SubstituteAxes(stage, values);
  stage.axes = std::move(kept);
  stage.spatial = spatial;
  if (stage.spatial < Count(stage.axes)) return;
  stage.value = Rewrite(stage.value, [&](const Expr& node) {
    return node->op == Op::kAccumulator ? stage.reductions[node->id].term : node;
  });
  stage.reductions.clear();
}

// Turns one statement into stages.
class Separator {
 public:
  Separator(StageGraph& graph, const Definition& definition) : graph_(graph), definition_(definition) {}

  void Run() {
    std::vector<int> spatial(graph_.tensors[definition_.tensor].shape.size());
    for (int axis = 0; axis < Count(spatial); ++axis) spatial[axis] = axis;
    Stage stage = MakeStage(spatial, definition_.value);
    stage.tensor = definition_.tensor;
    stage.subscripts = Variables(Count(spatial));
    Append(std::move(stage));
  }

 private:
  void Append(Stage stage) {
    Normalize(stage);
    graph_.stages.push_back(std::move(stage));
  }

  Stage MakeStage(const std::vector<int>& spatial, const Expr& value) {
    Stage stage{.spatial = Count(spatial)};
    std::vector<Index> local(definition_.axes.size());
    uint64_t needed = 0;
    for (const int axis : spatial) {
      local[axis] = Index::Variable(Count(stage.axes));
      stage.axes.push_back(definition_.axes[axis]);
      if (stage.axes.back().extent > 1) needed |= uint64_t{1} << axis;
    }
    stage.value = ReplaceReductions(value, [&](const Expr& reduction) {
      if ((reduction->axis_mask & needed) != needed || !Admit(stage, *reduction)) return Hoist(reduction);
      for (int i = 0; i < Count(reduction->axes); ++i)
        local[reduction->axes[i]] = Index::Variable(stage.spatial + i);
      stage.reductions.push_back(
          {reduction->combiner,
           ReplaceReductions(reduction->operands[0], [&](const Expr& inner) { return Hoist(inner); })});
      return AccumulatorOf(stage, Count(stage.reductions) - 1);
    });
    SubstituteAxes(stage, local);
    return stage;
  }

  // Whether the reduction can run in the stage's loops. The first one sets them.
  bool Admit(Stage& stage, const Node& reduction) const {
    std::vector<Axis> axes;
    for (const int axis : reduction.axes) axes.push_back(definition_.axes[axis]);
    if (stage.reductions.empty()) stage.axes.insert(stage.axes.end(), axes.begin(), axes.end());
    return Count(stage.reductions) < kMaxReductionsPerStage &&
           std::ranges::equal(std::span(stage.axes).subspan(stage.spatial), axes, {}, &Axis::extent,
                              &Axis::extent);
  }

  Expr Hoist(const Expr& reduction) {
    std::vector<int> free;
    std::vector<Index> subscripts;
    for (int axis = 0; axis < Count(definition_.axes); ++axis) {
      if ((reduction->axis_mask >> axis & 1) == 0) continue;
      free.push_back(axis);
      subscripts.push_back(Index::Variable(axis));
    }
    Stage stage = MakeStage(free, reduction);
    GiveTemporary(stage, fmt::format("{}.{}", graph_.tensors[definition_.tensor].name, ++hoisted_), graph_);
    const int tensor = stage.tensor;
    Append(std::move(stage));
    return Load(graph_, tensor, std::move(subscripts));
  }

  // Replaces the outermost reductions in `root`.
  static Expr ReplaceReductions(const Expr& root, const std::function<Expr(const Expr&)>& replace) {
    std::map<const Node*, Expr> done;
    const auto walk = [&](const auto& self, const Expr& node) -> Expr {
      if (node->operands.empty()) return node;
      Expr& result = done[node.get()];
      if (result) return result;
      if (node->op == Op::kReduce) return result = replace(node);
      Node copy = *node;
      for (Expr& operand : copy.operands) operand = self(self, operand);
      return result = Make(std::move(copy));
    };
    return walk(walk, root);
  }

  StageGraph& graph_;
  const Definition& definition_;
  int hoisted_ = 0;
};

}  // namespace

double Stage::Points(uint64_t axis_mask) const { return hone::Points(axis_mask, axes); }

std::vector<int64_t> Stage::Extents() const {
  std::vector<int64_t> extents(axes.size());
  std::ranges::transform(axes, extents.begin(), &Axis::extent);
  return extents;
}

int StageGraph::Producer(int tensor) const {
  const auto found = std::ranges::find(stages, tensor, &Stage::tensor);
  return found == stages.end() ? -1 : static_cast<int>(found - stages.begin());
}

std::vector<int> StageGraph::Consumers(int tensor) const {
  std::vector<int> consumers;
  for (int i = 0; i < Count(stages); ++i) {
    if (std::ranges::count(stages[i].reads, tensor) > 0) consumers.push_back(i);
  }
  return consumers;
}

int64_t StageGraph::SteppedExtent(int stage) const {
  const auto member = std::ranges::find_if(stages, [&](const Stage& other) {
    return other.SteppedAxis() >= 0 && other.stepping->host == stages[stage].tensor;
  });
  return member == stages.end() ? 0 : member->axes[member->SteppedAxis()].extent;
}

StageGraph BuildStageGraph(const Program& program) {
  StageGraph graph{.tensors = program.tensors};
  for (const Definition& definition : KeepTwinProductsRounded(program)) {
    if (program.tensors[definition.tensor].Elements() > 0) Separator(graph, definition).Run();
  }
  for (int i = Count(graph.stages) - 1; i >= 0; --i) {
    const int tensor = graph.stages[i].tensor;
    if (graph.tensors[tensor].role == Role::kTemporary && graph.Consumers(tensor).empty()) {
      graph.stages.erase(graph.stages.begin() + i);
    }
  }
  return graph;
}

void ForEachNode(const Stage& stage, const std::function<void(const Expr&)>& visit) {
  const Expr bundle = Bundle(stage);
  ForEachNode(bundle, [&](const Expr& node) {
    if (node != bundle) visit(node);
  });
}

std::vector<Expr> Operands(const Stage& stage) {
  std::vector<Expr> loads;
  std::unordered_set<const Node*> seen;
  for (const Reduction& reduction : stage.reductions) {
    ForEachNode(reduction.term, [&](const Expr& node) {
      if (node->op == Op::kLoad && seen.insert(node.get()).second) loads.push_back(node);
    });
  }
  return loads;
}

bool IsProductOfTwoLoads(const Stage& stage) {
  if (stage.reductions.size() != 1) return false;
  const auto& [combiner, term] = stage.reductions[0];
  return combiner == Op::kAdd && term->op == Op::kMultiply && term->operands == Operands(stage);
}

void MapExpressions(Stage& stage, const std::function<Expr(const Expr&)>& map) {
  for (Reduction& reduction : stage.reductions) reduction.term = map(reduction.term);
  stage.value = map(stage.value);
}

void SubstituteAxes(Stage& stage, std::span<const Index> values) {
  MapExpressions(stage, [&](const Expr& root) { return SubstituteAxes(root, values); });
  for (Index& subscript : stage.subscripts) subscript = subscript.Substitute(values);
}

void Normalize(Stage& stage) {
  DropUnitAxes(stage);
  NodeSharer sharer;
  MapExpressions(stage, [&](const Expr& root) { return sharer.Share(root); });
  stage.reads.clear();
  ForEachNode(stage, [&](const Expr& node) {
    if (node->op == Op::kLoad && std::ranges::count(stage.reads, node->id) == 0)
      stage.reads.push_back(node->id);
  });
}

void GiveTemporary(Stage& stage, std::string name, StageGraph& graph) {
  Tensor tensor{.name = std::move(name), .role = Role::kTemporary, .type = stage.value->type};
  for (int axis = 0; axis < stage.spatial; ++axis) tensor.shape.push_back(stage.axes[axis].extent);
  if (tensor.SizeBytes() > kMaxTensorBytes) {
    Fail("a reduction inside '{}' needs a temporary of {}, over the limit of 1 TiB", tensor.name,
         tensor.TypeText());
  }
  stage.tensor = Count(graph.tensors);
  stage.subscripts = Variables(stage.spatial);
  graph.tensors.push_back(std::move(tensor));
}

Expr Load(const StageGraph& graph, int tensor, std::vector<Index> subscripts) {
  return Make({.op = Op::kLoad,
               .type = ComputeType(graph.tensors[tensor].type),
               .id = tensor,
               .indices = std::move(subscripts)});
}

Expr AccumulatorOf(const Stage& stage, int reduction) {
  return Make({.op = Op::kAccumulator, .type = stage.reductions[reduction].term->type, .id = reduction});
}

std::vector<Index> Variables(int count) {
  std::vector<Index> variables(count);
  for (int i = 0; i < count; ++i) variables[i] = Index::Variable(i);
  return variables;
}

}  // namespace hone
