#include "search_spaces/work/needed_shares.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "search_spaces/arithmetic.h"
#include "search_spaces/input_limits.h"

namespace hone {
namespace {

using Known = std::optional<double>;

// The most points give a share to within about 1%. A large definition gets fewer, so that it takes
// milliseconds.
constexpr double kMostSampledPoints = 1 << 13;
constexpr double kLeastSampledPoints = 1 << 7;
constexpr double kNodesVisited = 1 << 18;
// A chain of stencils would otherwise be followed along every path.
constexpr double kMostFollowedCost = 256;

Known OfKnownOperands(Op op, double a, double b) {
  switch (op) {
    case Op::kConvert:
      return a;
    case Op::kNegate:
      return -a;
    case Op::kAbs:
      return std::abs(a);
    case Op::kAdd:
      return a + b;
    case Op::kSubtract:
      return a - b;
    case Op::kMultiply:
      return a * b;
    case Op::kMin:
      return std::min(a, b);
    case Op::kMax:
      return std::max(a, b);
    case Op::kLess:
      return a < b;
    case Op::kLessEqual:
      return a <= b;
    case Op::kEqual:
      return a == b;
    case Op::kNot:
      return a == 0;
    case Op::kAnd:
      return a != 0 && b != 0;
    case Op::kOr:
      return a != 0 || b != 0;
    default:
      return std::nullopt;
  }
}

// The value that one operand decides, whatever finite value the other has. For one operand, `b` is `a`.
Known DecidedByOneOperand(Op op, Known a, Known b) {
  const auto infinite = [](Known value) { return value && std::isinf(*value); };
  if ((op == Op::kMultiply || op == Op::kAnd) && (a == 0 || b == 0)) return 0;
  if (op == Op::kOr && (a == 1 || b == 1)) return 1;
  if ((op == Op::kDivide && a == 0) || (op == Op::kExp && a == -INFINITY)) return 0;
  if ((op == Op::kAdd || op == Op::kSubtract) && infinite(a)) return a;
  if (op == Op::kAdd && infinite(b)) return b;
  return std::nullopt;
}

// The operand that a select takes under this value of its condition.
int Chosen(const std::vector<int>& operands, double condition) { return operands[condition != 0 ? 1 : 2]; }

}  // namespace

NeededShares::NeededShares(const Program& program) {
  for (const Definition& definition : program.definitions) listings_[definition.tensor] = List(definition);
}

NeededShares::Listing NeededShares::List(const Definition& definition) const {
  Listing listing;
  std::unordered_map<const Node*, int> positions;
  ForEachNode(definition.value, [&](const Expr& node) {
    positions[node.get()] = Count(listing.items);
    Listing::Item& item = listing.items.emplace_back(Listing::Item{node.get(), {}});
    for (const Expr& operand : node->operands) item.operands.push_back(positions.at(operand.get()));
    const Listing* followed = Followed(*node);
    listing.conditional |=
        node->op == Op::kHolds || node->op == Op::kIndex || !node->guards.empty() || followed != nullptr;
    listing.cost += 1 + (followed != nullptr ? followed->cost : 0);
  });
  return listing;
}

const NeededShares::Listing* NeededShares::Followed(const Node& node) const {
  const auto found = node.op == Op::kLoad ? listings_.find(node.id) : listings_.end();
  if (found == listings_.end()) return nullptr;
  const Listing& listing = found->second;
  const bool may_be_known = listing.conditional && listing.items.back().node->op != Op::kReduce;
  return may_be_known && listing.cost <= kMostFollowedCost ? &listing : nullptr;
}

Known NeededShares::KnownLoad(const Node& load, std::span<const int64_t> point) const {
  if (std::ranges::any_of(load.guards, [&](const Index& guard) { return guard.Evaluate(point) < 0; }))
    return 0;
  const Listing* producer = Followed(load);
  if (producer == nullptr) return std::nullopt;
  // A reduction's result is never known, so its axes may have any values.
  std::array<int64_t, kMaxIndicesPerStatement> element{};
  for (int d = 0; d < Count(load.indices); ++d) element[d] = load.indices[d].Evaluate(point);
  return Evaluate(*producer, element).back();
}

NeededShares::Values NeededShares::Evaluate(const Listing& listing, std::span<const int64_t> point) const {
  Values values;
  values.reserve(listing.items.size());
  const auto value_of = [&](const Node& node, const std::vector<int>& operands) -> Known {
    if (node.op == Op::kConstant) return node.constant;
    if (node.op == Op::kIndex) return node.indices[0].Evaluate(point);
    if (node.op == Op::kHolds) return node.indices[0].Evaluate(point) >= 0;
    if (node.op == Op::kLoad) return KnownLoad(node, point);
    const Known first = values[operands.front()];
    const Known last = values[operands.back()];
    if (node.op == Op::kSelect) {
      if (!first) return std::nullopt;
      return values[Chosen(operands, *first)];
    }
    if (const Known decided = DecidedByOneOperand(node.op, first, last)) return decided;
    return first && last ? OfKnownOperands(node.op, *first, *last) : std::nullopt;
  };
  for (const auto& [node, operands] : listing.items) values.push_back(value_of(*node, operands));
  return values;
}

NeededShares::ByNode NeededShares::Of(const Definition& definition) const {
  const Listing& listing = listings_.at(definition.tensor);
  const int samples = static_cast<int>(
      listing.conditional ? std::clamp(kNodesVisited / listing.cost, kLeastSampledPoints, kMostSampledPoints)
                          : 1);
  std::mt19937_64 random(definition.axes.size());
  std::vector<int64_t> point(definition.axes.size());
  std::vector<int> needed(listing.items.size());
  std::vector<bool> wanted;
  for (int sample = 0; sample < samples; ++sample) {
    for (int axis = 0; axis < Count(point); ++axis)
      point[axis] = static_cast<int64_t>(random() >> 1) % std::max<int64_t>(definition.axes[axis].extent, 1);
    const Values values = Evaluate(listing, point);
    wanted.assign(listing.items.size(), false);
    wanted.back() = true;
    for (int i = Count(listing.items) - 1; i >= 0; --i) {
      const auto& [node, operands] = listing.items[i];
      if (!wanted[i] || values[i]) continue;
      if (node->op == Op::kSelect && values[operands[0]]) {
        wanted[Chosen(operands, *values[operands[0]])] = true;
        continue;
      }
      if (node->op == Op::kReduce && values[operands[0]] == Identity(node->combiner, node->type)) continue;
      ++needed[i];
      for (const int operand : operands) wanted[operand] = true;
    }
  }
  ByNode shares;
  for (int i = 0; i < Count(needed); ++i)
    shares[listing.items[i].node] = static_cast<double>(needed[i]) / samples;
  return shares;
}

}  // namespace hone
