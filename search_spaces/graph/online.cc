#include "search_spaces/graph/online.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "search_spaces/arithmetic.h"
#include "search_spaces/graph/group.h"
#include "search_spaces/graph/rewrites.h"

namespace hone {
namespace {

bool Equal(const Node& a, const Node& b) {
  Node like_b = a;
  like_b.operands = b.operands;
  like_b.fusing = b.fusing;
  return SameNode(like_b, b) && std::ranges::equal(a.operands, b.operands, [](const Expr& x, const Expr& y) {
           return Equal(*x, *y);
         });
}

struct Factor {
  Expr value;
  Op op;  // multiply or divide
};

void CollectFactors(const Expr& value, std::vector<Factor>& factors) {
  if (value->op != Op::kMultiply && value->op != Op::kDivide)
    return factors.push_back({value, Op::kMultiply});
  CollectFactors(value->operands[0], factors);
  value->op == Op::kDivide ? factors.push_back({value->operands[1], Op::kDivide})
                           : CollectFactors(value->operands[1], factors);
}

// The producer's axis that every load of it in `consumer` walks with the consumer's stepped axis, or -1.
int SteppedAxis(const Stage& producer, const Stage& consumer) {
  std::set<int> found;
  ForEachNode(consumer, [&](const Expr& load) {
    if (load->op == Op::kLoad && load->id == producer.tensor)
      found.insert(
          consumer.SteppedAxis() < 0 ? -1 : MatchingAxis(producer, consumer, *load, consumer.SteppedAxis()));
  });
  return found.size() == 1 ? *found.begin() : -1;
}

class OnlineRewrite {
 public:
  OnlineRewrite(StageGraph graph, int tensor)
      : graph_(std::move(graph)), top_(graph_.stages[graph_.Producer(tensor)]) {}

  std::optional<StageGraph> Run() && {
    const std::vector<int> sums = InlineUpToSums();
    if (sums.empty()) return std::nullopt;
    host_ = sums.back();
    FindFinalTensors();
    AddRunningMaximum();
    for (const int sum : sums) {
      if (!MoveSumsIntoLoop(graph_.stages[graph_.Producer(sum)])) return std::nullopt;
    }
    graph_.stages.erase(graph_.stages.begin() + graph_.Producer(top_.tensor));
    graph_.stages.insert(graph_.stages.begin() + graph_.Producer(host_), loop_.begin(), loop_.end());
    if (!InlineIntoHost() || !PullInProducers()) return std::nullopt;
    return std::move(graph_);
  }

 private:
  // Returns the tensors of the stages that then read the maximum.
  std::vector<int> InlineUpToSums() {
    std::vector<int> sums;
    for (const int consumer : graph_.Consumers(top_.tensor)) {
      const Stage& stage = graph_.stages[consumer];
      if (stage.stepping) return {};
      if (stage.reductions.empty())
        return InlineStage(graph_, stage.tensor) ? InlineUpToSums() : std::vector<int>();
      sums.push_back(stage.tensor);
    }
    return sums;
  }

  void FindFinalTensors() {
    final_ = {top_.tensor};
    const auto is_final = [&](int tensor) { return final_.contains(tensor); };
    for (const Stage& stage : graph_.stages) {
      if (std::ranges::any_of(stage.reads, is_final)) final_.insert(stage.tensor);
    }
  }

  // The stages that need the loop's results, and stand before the host, become part of the host.
  bool InlineIntoHost() {
    std::vector<int> late;
    for (const Stage& stage : std::span(graph_.stages).first(graph_.Producer(host_))) {
      if (stage.tensor == top_.tensor || !final_.contains(stage.tensor)) continue;
      if (!stage.reductions.empty()) return false;
      late.push_back(stage.tensor);
    }
    return std::ranges::all_of(late, [&](int tensor) { return InlineStage(graph_, tensor); });
  }

  bool NeedsTheEnd(const Expr& value) const {
    bool needs = false;
    ForEachNode(value,
                [&](const Expr& node) { needs |= node->op == Op::kLoad && final_.contains(node->id); });
    return needs;
  }

  // Gives the stage a temporary, unless `name` is empty, and returns that.
  int AddToLoop(Stage stage, const std::string& name, Stepping stepping) {
    if (!name.empty()) GiveTemporary(stage, name, graph_);
    stepping.host = host_;
    stage.stepping = stepping;
    Normalize(stage);
    return loop_.emplace_back(std::move(stage)).tensor;
  }

  void AddRunningMaximum() {
    const std::string name = graph_.tensors[top_.tensor].name;
    const int axis = top_.spatial;
    const Expr& x = top_.reductions[0].term;
    const auto load = [&](int tensor) { return Load(graph_, tensor, Variables(top_.spatial)); };
    // Until a term above -inf comes, the weights must be 0 and not NaN.
    const auto finite = [&](const Expr& top) {
      return Apply(Op::kMax, {top, Constant(x->type, Traits(x->type).lowest)});
    };
    const Expr before = Load(graph_, top_.tensor, top_.subscripts);

    Stage stage = top_;
    stage.value = Apply(Op::kMax, {before, top_.value});
    const Expr next = load(AddToLoop(stage, name + ".next", {.axis = axis, .running = top_.tensor}));
    const auto decay = [&](const Expr& value) {
      return Apply(Op::kDecay, {Apply(Op::kSubtract, {value, finite(next)})});
    };
    stage.reductions.clear();
    stage.spatial = axis + 1;
    stage.value = decay(x);
    weights_ = AddToLoop(stage, name + ".weights", {.axis = axis});
    stage.axes.resize(stage.spatial = axis);
    stage.value = decay(before);
    factor_ = AddToLoop(stage, name + ".factor", {.running = top_.tensor});
    stage.value = next;
    AddToLoop(stage, "", {.initial = -INFINITY});
  }

  // If `value` is exp(x - top): the axes of `stage` that stand for the maximum's, the reduced one last.
  std::optional<std::vector<Index>> MatchWeight(const Stage& stage, const Node& value) const {
    if (value.op != Op::kExp || value.operands[0]->op != Op::kSubtract) return std::nullopt;
    const Node& top = *value.operands[0]->operands[1];
    if (top.op != Op::kLoad || top.id != top_.tensor || !top.guards.empty()) return std::nullopt;
    std::vector<Index> axes(top_.spatial + 1, Index::Variable(stage.spatial));
    for (size_t d = 0; d < top.indices.size(); ++d) {
      if (top.indices[d].Uses(stage.spatial)) return std::nullopt;
      if (const int own = top_.subscripts[d].AsVariable(); own >= 0) axes[own] = top.indices[d];
    }
    return Equal(*SubstituteAxes(top_.reductions[0].term, axes), *value.operands[0]->operands[0])
               ? std::optional(axes)
               : std::nullopt;
  }

  // Adds a running total to the loop, and returns the reduction's result in terms of it; or null.
  Expr Carry(const Stage& stage, const Reduction& reduction) {
    std::vector<Factor> factors;
    CollectFactors(reduction.term, factors);
    std::optional<std::vector<Index>> axes;
    const auto weight = std::ranges::find_if(factors, [&](const Factor& factor) {
      return factor.op == Op::kMultiply && (axes = MatchWeight(stage, *factor.value));
    });
    if (reduction.combiner != Op::kAdd || !axes) return nullptr;
    const Expr top = weight->value->operands[0]->operands[1];
    factors.erase(weight);

    Stage total = stage;
    total.value = AccumulatorOf(stage, 0);
    total.reductions = {{Op::kAdd, Load(graph_, weights_, *axes)}};
    GiveTemporary(total, graph_.tensors[stage.tensor].name + ".total", graph_);
    const Expr so_far = Load(graph_, total.tensor, total.subscripts);
    // A maximum of -inf makes every term NaN.
    Expr result = Apply(Op::kAdd, {so_far, Apply(Op::kSubtract, {top, top})});
    for (const auto& [value, op] : factors) {
      const bool afterwards = NeedsTheEnd(value);
      if (afterwards && (value->axis_mask >> stage.spatial) != 0) return nullptr;
      Expr& product = afterwards ? result : total.reductions[0].term;
      product = Apply(op, {product, value});
    }
    axes->pop_back();
    total.value =
        Apply(Op::kAdd, {Apply(Op::kMultiply, {so_far, Load(graph_, factor_, *axes)}), total.value});
    AddToLoop(total, "", {.axis = stage.spatial, .initial = 0, .running = total.tensor});
    return result;
  }

  // Leaves only the stage's epilogue.
  bool MoveSumsIntoLoop(Stage& stage) {
    if (Count(stage.axes) != stage.spatial + 1 || stage.axes.back().extent != top_.axes.back().extent)
      return false;
    std::vector<Expr> results;
    for (const Reduction& reduction : stage.reductions) {
      if (reduction.term->type != top_.value->type || !results.emplace_back(Carry(stage, reduction)))
        return false;
    }
    stage.value = Rewrite(stage.value, [&](const Expr& node) {
      return node->op == Op::kAccumulator ? results[node->id] : node;
    });
    stage.reductions.clear();
    stage.axes.pop_back();
    Normalize(stage);
    return true;
  }

  // False unless the loop's stages can be computed in the host's tiles.
  bool PullInProducers() {
    Group group = StartGroup(graph_, graph_.Producer(host_));
    for (int position = group.host - 1; position >= 0; --position) {
      Stage& stage = graph_.stages[position];
      if (stage.stepping) {
        if (stage.stepping->host == host_ && !JoinGroup(graph_, position, group)) return false;
        continue;
      }
      std::set<int> axes;
      for (const int consumer : graph_.Consumers(stage.tensor))
        axes.insert(SteppedAxis(stage, graph_.stages[consumer]));
      if (graph_.tensors[stage.tensor].role != Role::kTemporary || graph_.HostsSteps(position) ||
          axes.size() != 1 || *axes.begin() < 0) {
        continue;
      }
      stage.stepping = {host_, *axes.begin()};
      Group larger = group;
      if (JoinGroup(graph_, position, larger) && larger.tied == group.tied) {
        group = larger;
      } else {
        stage.stepping.reset();
      }
    }
    return true;
  }

  StageGraph graph_;
  const Stage top_;
  std::set<int> final_;  // the tensors that are known only after the loop
  int host_ = 0;
  int weights_ = 0;
  int factor_ = 0;
  std::vector<Stage> loop_;
};

}  // namespace

bool MakeOnline(StageGraph& graph, int tensor) {
  const int position = graph.Producer(tensor);
  if (position < 0 || graph.tensors[tensor].role != Role::kTemporary) return false;
  const Stage& top = graph.stages[position];
  if (top.stepping || top.reductions.size() != 1 || top.reductions[0].combiner != Op::kMax ||
      top.value->op != Op::kAccumulator || !IsFloat(top.value->type) || Count(top.axes) != top.spatial + 1) {
    return false;
  }
  std::optional<StageGraph> rewritten = OnlineRewrite(graph, tensor).Run();
  if (rewritten) graph = std::move(*rewritten);
  return rewritten.has_value();
}

}  // namespace hone
