#include "search_spaces/graph/rewrites.h"

#include <algorithm>
#include <optional>

#include "search_spaces/arithmetic.h"
#include "search_spaces/input_limits.h"

namespace hone {
namespace {

// Inlining stops where a stage would grow past this cost, which bounds compile time.
constexpr int64_t kMaxInlinedCost = 2000;
// Pieces of a split reduction start on a cache line where they are long enough.
constexpr int64_t kPieceAlignment = 64;

std::vector<Expr> LoadsOf(const Stage& stage, int tensor) {
  std::vector<Expr> loads;
  ForEachNode(stage, [&](const Expr& node) {
    if (node->op == Op::kLoad && node->id == tensor) loads.push_back(node);
  });
  return loads;
}

// The producer's spatial axes in terms of the consumer's, if `load` is unguarded and they can be read off.
std::optional<std::vector<Index>> AxesAt(const Stage& producer, const Node& load) {
  std::vector<Index> values(producer.spatial);
  for (size_t d = 0; d < producer.subscripts.size(); ++d) {
    const int axis = producer.subscripts[d].AsVariable();
    if (axis >= 0) values[axis] = load.indices[d];
    if (axis < 0 && !producer.subscripts[d].IsConstant()) return std::nullopt;
  }
  return load.guards.empty() ? std::optional(values) : std::nullopt;
}

// Moves the producer's reductions into `consumer`, and extends `values` with their axes.
bool AdoptReductions(Stage& consumer, const Stage& producer, std::vector<Index>& values) {
  uint64_t covered = 0;
  for (int axis = 0; axis < producer.spatial; ++axis) {
    const int own = values[axis].AsVariable();
    if (own < 0 || !consumer.IsSpatial(own)) return false;
    covered |= uint64_t{1} << own;
  }
  const std::span<const Axis> reduced = std::span(producer.axes).subspan(producer.spatial);
  if (consumer.reductions.empty()) consumer.axes.insert(consumer.axes.end(), reduced.begin(), reduced.end());
  const auto reads_producer = [&](const Expr& operand) { return operand->id == producer.tensor; };
  if (covered != consumer.SpatialMask() || std::ranges::any_of(Operands(consumer), reads_producer) ||
      Count(consumer.reductions) + Count(producer.reductions) > kMaxReductionsPerStage ||
      !std::ranges::equal(std::span(consumer.axes).subspan(consumer.spatial), reduced, {}, &Axis::extent,
                          &Axis::extent)) {
    return false;
  }
  for (int axis = consumer.spatial; axis < Count(consumer.axes); ++axis)
    values.push_back(Index::Variable(axis));
  for (const Reduction& reduction : producer.reductions) {
    consumer.reductions.push_back({reduction.combiner, SubstituteAxes(reduction.term, values)});
  }
  return true;
}

// Whether all that the stage does with the tensor is to take one load of it as a reduction's term.
bool OnlyReduces(const Stage& stage, int tensor) {
  const auto is_load = [&](const Expr& node) { return node->op == Op::kLoad && node->id == tensor; };
  bool used_otherwise = is_load(stage.value);
  ForEachNode(stage,
              [&](const Expr& node) { used_otherwise |= std::ranges::any_of(node->operands, is_load); });
  return !used_otherwise && std::ranges::count_if(stage.reductions, is_load, &Reduction::term) == 1;
}

// The value as a store would have rounded it.
Expr Rounded(const Expr& value) {
  if (!IsFloatProduct(*value)) return value;
  Node product = *value;
  product.fusing = Fusing::kNowhere;
  return Make(std::move(product));
}

bool InlineInto(Stage& consumer, const Stage& producer) {
  const std::vector<Expr> loads = LoadsOf(consumer, producer.tensor);
  if (Count(loads) * Cost(producer.value) > kMaxInlinedCost ||
      (!producer.reductions.empty() && loads.size() > 1)) {
    return false;
  }
  const int first_adopted = Count(consumer.reductions);
  std::vector<Expr> inlined;
  for (const Expr& load : loads) {
    std::optional<std::vector<Index>> values = AxesAt(producer, *load);
    if (!values || (!producer.reductions.empty() && !AdoptReductions(consumer, producer, *values)))
      return false;
    inlined.push_back(Rewrite(SubstituteAxes(producer.value, *values), [&](const Expr& node) {
      return node->op == Op::kAccumulator ? AccumulatorOf(consumer, first_adopted + node->id) : node;
    }));
  }
  bool small = true;
  MapExpressions(consumer, [&](const Expr& root) {
    Expr result = Rewrite(root, [&](const Expr& node) {
      const auto load = std::ranges::find(loads, node);
      return load == loads.end() ? node : inlined[load - loads.begin()];
    });
    small &= result->depth <= kMaxExpressionDepth && Cost(result) <= kMaxInlinedCost;
    return result;
  });
  Normalize(consumer);
  return small;
}

// A stage that reduces `length` points of `axis` from `start`, into a new temporary. With `parts` > 1 it
// has a new first axis, each step of which moves on by `length`.
Stage Piece(const Stage& whole, int axis, int64_t start, int64_t length, int64_t parts, StageGraph& graph) {
  Stage piece = whole;
  std::vector<Index> values = Variables(Count(whole.axes) + 1);
  values.erase(values.begin());
  values[axis] = values[axis] + Index::Variable(0) * length + start;
  SubstituteAxes(piece, values);
  piece.axes[axis].extent = length;
  piece.axes.insert(piece.axes.begin(), {"part", parts});
  ++piece.spatial;
  piece.value = AccumulatorOf(piece, 0);
  GiveTemporary(piece, graph.tensors[whole.tensor].name + (start == 0 ? ".parts" : ".rest"), graph);
  Normalize(piece);
  return piece;
}

}  // namespace

bool InlineStage(StageGraph& graph, int tensor) {
  const int producer = graph.Producer(tensor);
  if (producer < 0 || graph.tensors[tensor].role != Role::kTemporary) return false;
  const std::vector<int> consumers = graph.Consumers(tensor);
  Stage inlined = graph.stages[producer];
  if (inlined.stepping || graph.HostsSteps(producer)) return false;
  if (!inlined.reductions.empty() && consumers.size() > 1) return false;
  // A named value has the same bits for every reader, so it is fused only into a sum that is its one reader.
  if (consumers.size() != 1 || !OnlyReduces(graph.stages[consumers[0]], tensor))
    inlined.value = Rounded(inlined.value);
  std::vector<Stage> rewritten;
  for (const int consumer : consumers) {
    if (!InlineInto(rewritten.emplace_back(graph.stages[consumer]), inlined)) return false;
  }
  for (size_t i = 0; i < consumers.size(); ++i) graph.stages[consumers[i]] = std::move(rewritten[i]);
  graph.stages.erase(graph.stages.begin() + producer);
  return true;
}

int LongestReductionAxis(const Stage& stage) {
  int longest = -1;
  for (int axis = stage.spatial; axis < Count(stage.axes); ++axis) {
    if (longest < 0 || stage.axes[axis].extent > stage.axes[longest].extent) longest = axis;
  }
  return longest;
}

bool SplitReduction(StageGraph& graph, int tensor, int64_t parts) {
  const int position = graph.Producer(tensor);
  if (position < 0 || graph.stages[position].reductions.size() != 1 || graph.stages[position].stepping)
    return false;
  Stage stage = graph.stages[position];
  const int axis = LongestReductionAxis(stage);
  const int64_t extent = stage.axes[axis].extent;
  if (parts < 2 || parts > extent / 2 || Count(stage.axes) >= kMaxIndicesPerStatement) return false;
  int64_t length = extent / parts;
  if (length >= 16 * kPieceAlignment) length -= length % kPieceAlignment;

  std::vector<Stage> added = {Piece(stage, axis, 0, length, parts, graph)};
  std::vector<Index> subscripts = Variables(stage.spatial);
  subscripts.insert(subscripts.begin(), 0);
  if (const int64_t rest = extent - parts * length; rest > 0) {
    added.push_back(Piece(stage, axis, parts * length, rest, 1, graph));
    stage.value = Rewrite(stage.value, [&](const Expr& node) {
      if (node->op != Op::kAccumulator) return node;
      return Apply(stage.reductions[0].combiner, {node, Load(graph, added[1].tensor, subscripts)});
    });
  }
  for (Stage& piece : added) piece.pieces *= parts;
  subscripts[0] = Index::Variable(stage.spatial);
  stage.reductions[0].term = Load(graph, added[0].tensor, subscripts);
  stage.axes.resize(stage.spatial);
  stage.axes.push_back({"part", parts});
  Normalize(stage);
  graph.stages[position] = std::move(stage);
  graph.stages.insert(graph.stages.begin() + position, added.begin(), added.end());
  return true;
}

bool FuseAxes(StageGraph& graph, int tensor, int axis, bool seamless_only) {
  const int position = graph.Producer(tensor);
  if (position < 0 || graph.stages[position].stepping) return false;
  Stage stage = graph.stages[position];
  if (axis < 0 || axis >= Count(stage.axes) - 1 || axis + 1 == stage.spatial) return false;
  const Axis inner = stage.axes[axis + 1];
  std::vector<Index> values = Variables(Count(stage.axes) - 1);
  values.insert(values.begin() + axis, Index::Variable(axis).Quotient(inner.extent));
  values[axis + 1] = Index::Variable(axis).Remainder(inner.extent);
  SubstituteAxes(stage, values);

  bool seamless = !graph.Address(stage).UsesInQuotient(axis);
  const auto require = [&](const Index& index) { seamless &= !index.UsesInQuotient(axis); };
  ForEachNode(stage, [&](const Expr& node) {
    if (node->op == Op::kLoad) require(graph.Address(*node));
    std::ranges::for_each(node->op == Op::kLoad ? node->guards : node->indices, require);
  });
  if (seamless_only && !seamless) return false;
  stage.axes[axis] = {stage.axes[axis].name + "_" + inner.name, stage.axes[axis].extent * inner.extent};
  stage.axes.erase(stage.axes.begin() + axis + 1);
  if (stage.IsSpatial(axis)) --stage.spatial;
  Normalize(stage);
  graph.stages[position] = std::move(stage);
  return true;
}

}  // namespace hone
