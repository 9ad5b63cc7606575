#include "search_spaces/work/needed_work.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "search_spaces/arithmetic.h"
#include "search_spaces/work/needed_shares.h"

namespace hone {
namespace {

bool IsSum(const Node& node) {
  return node.op == Op::kAdd || node.op == Op::kSubtract ||
         (node.op == Op::kReduce && node.combiner == Op::kAdd);
}

bool HasExactReciprocal(const Node& divisor) {
  int exponent = 0;
  return divisor.op == Op::kConstant && std::abs(std::frexp(divisor.constant, &exponent)) == 0.5;
}

// The axes along which the node's own operation repeats.
uint64_t LoopMask(const Node& node) {
  uint64_t mask = node.axis_mask;
  for (const int axis : node.axes) mask |= uint64_t{1} << axis;
  return mask;
}

// Looks through what costs a product nothing: conversions, and masks that choose a constant.
const Node& Unmasked(const Expr& value) {
  if (value->op == Op::kConvert) return Unmasked(value->operands[0]);
  if (value->op != Op::kSelect) return *value;
  if (value->operands[2]->op == Op::kConstant) return Unmasked(value->operands[1]);
  return value->operands[1]->op == Op::kConstant ? Unmasked(value->operands[2]) : *value;
}

class Counter {
 public:
  explicit Counter(Program program) : program_(std::move(program)), read_elements_(program_.tensors.size()) {
    for (Definition& definition : program_.definitions)
      definition.value = NodeSharer().Share(definition.value);
  }

  // Readers come first, since they say how much of a temporary is needed.
  Needs Run() && {
    const NeededShares shares(program_);
    for (int i = Count(program_.definitions) - 1; i >= 0; --i) {
      const Definition& definition = program_.definitions[i];
      const double demand = program_.tensors[definition.tensor].IsResult() ? 1 : ReadShare(definition.tensor);
      if (demand > 0 && Elements(definition.tensor) > 0)
        CountDefinition(definition, shares.Of(definition), demand);
    }
    for (int id = 0; id < Count(program_.tensors); ++id) {
      const Tensor& tensor = program_.tensors[id];
      const auto bytes = static_cast<double>(tensor.SizeBytes());
      if (tensor.IsGiven()) needs_.read_bytes += program_.IsOpaque() ? bytes : bytes * ReadShare(id);
      if (tensor.role == Role::kOutput) needs_.written_bytes += bytes;
    }
    return std::move(needs_);
  }

 private:
  double Elements(int tensor) const { return static_cast<double>(program_.tensors[tensor].Elements()); }
  double ReadShare(int tensor) const {
    return std::min(read_elements_[tensor] / std::max(Elements(tensor), 1.0), 1.0);
  }

  void CountDefinition(const Definition& definition, const NeededShares::ByNode& shares, double demand) {
    std::vector<const Node*> nodes;
    ForEachNode(definition.value, [&](const Expr& node) { nodes.push_back(node.get()); });
    fused_.clear();
    // A sum comes before the product that it takes in.
    for (auto next = nodes.rbegin(); next != nodes.rend(); ++next) {
      const Node& node = **next;
      const double share = shares.at(&node);
      const double times = Points(LoopMask(node), definition.axes) * share * demand;
      if (times == 0) continue;
      if (node.op == Op::kLoad) {
        read_elements_[node.id] += Footprint(node, definition.axes);
      } else if (node.op == Op::kReduce || node.op > Op::kConvert) {
        needs_.operations += times;
        // A reduction's first term need not be combined with anything.
        const double first_terms =
            node.op == Op::kReduce ? Points(node.axis_mask, definition.axes) * demand : 0;
        CountInstruction(node, times, first_terms);
      }
    }
  }

  // About how many distinct elements the load reads.
  double Footprint(const Node& load, std::span<const Axis> axes) const {
    const std::vector<Interval> ranges = Ranges(axes);
    const Tensor& tensor = program_.tensors[load.id];
    double elements = 1;
    for (int d = 0; d < Count(load.indices); ++d) {
      const auto [low, high] = load.indices[d].Bounds(ranges);
      const int64_t reach = std::min(high, tensor.shape[d] - 1) - std::max<int64_t>(low, 0) + 1;
      elements *= std::clamp(static_cast<double>(reach), 0.0, Points(load.indices[d].VariableMask(), axes));
    }
    return std::min(elements, Points(load.axis_mask, axes));
  }

  void CountInstruction(const Node& node, double times, double first_terms) {
    if (fused_.contains(&node)) return;
    if (const Node* product = IsSum(node) ? ProductToFuse(node) : nullptr) {
      fused_.insert(product);
      return Add({Op::kMultiplyAdd, node.type, FactorTypes(node, *product), times});
    }
    const ScalarType type = node.operands.back()->type;
    if (const std::optional<Op> op = InstructionFor(node);
        op && type != ScalarType::kBool && times > first_terms)
      Add({*op, type, std::nullopt, times - first_terms});
  }

  const Node* ProductToFuse(const Node& sum) const {
    for (const Expr& operand : sum.operands) {
      const Node& term = Unmasked(operand);
      if (InstructionFor(term) == Op::kMultiply && term.type == sum.type && !fused_.contains(&term) &&
          term.axis_mask == LoopMask(sum))
        return &term;
    }
    return nullptr;
  }

  std::optional<std::pair<ScalarType, ScalarType>> FactorTypes(const Node& sum, const Node& product) const {
    const Node& first = Unmasked(product.operands[0]);
    const Node& second = Unmasked(product.operands[1]);
    if (sum.op != Op::kReduce || first.op != Op::kLoad || second.op != Op::kLoad) return std::nullopt;
    return std::pair(program_.tensors[first.id].type, program_.tensors[second.id].type);
  }

  // The cheapest that can do the node's work. Nothing if another instruction can do it in passing.
  static std::optional<Op> InstructionFor(const Node& node) {
    const auto is_constant = [](const Expr& operand) { return operand->op == Op::kConstant; };
    switch (node.op) {
      case Op::kReduce:
        return node.combiner;
      case Op::kNegate:
      case Op::kSelect:
        return std::nullopt;
      case Op::kDivide:
        return HasExactReciprocal(*node.operands[1]) ? Op::kMultiply : Op::kDivide;
      case Op::kFloorDivide:
      case Op::kModulo:
        return is_constant(node.operands[1]) ? Op::kAdd : node.op;
      case Op::kMin:
      case Op::kMax:
        // A constant is not NaN, which spares the test for it.
        return std::ranges::any_of(node.operands, is_constant) ? Op::kAdd : node.op;
      case Op::kMultiply:
        return node.op;
      default:
        return Traits(node.op).cost > 1 ? node.op : Op::kAdd;
    }
  }

  void Add(const InstructionCount& more) {
    const auto same = std::ranges::find_if(needs_.instructions, [&](const InstructionCount& other) {
      return std::tie(other.op, other.type, other.factors) == std::tie(more.op, more.type, more.factors);
    });
    if (same == needs_.instructions.end()) return needs_.instructions.push_back(more);
    same->count += more.count;
  }

  Program program_;
  std::vector<double> read_elements_;  // by tensor, summed over its loads
  std::set<const Node*> fused_;        // products that a sum of the current definition has taken in
  Needs needs_;
};

}  // namespace

Needs CountNeeds(const Program& program) { return Counter(program).Run(); }

Work NeededWork(const Program& program) {
  const Needs needs = CountNeeds(program);
  return {needs.operations, needs.read_bytes + needs.written_bytes};
}

}  // namespace hone
