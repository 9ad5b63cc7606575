#include "search_spaces/graph/twin_products.h"

#include <algorithm>
#include <bit>
#include <map>
#include <unordered_map>

#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

// Numbers the ways in which the program's expressions are spelled, and counts each.
class Spellings {
 public:
  // The node's operands have been added.
  void Add(const Node& node) {
    std::vector<int64_t> key;
    for (const Expr& operand : node.operands) key.push_back(numbers_.at(operand.get()));
    if (node.op == Op::kAdd || node.op == Op::kMultiply) std::ranges::sort(key);
    for (const Index& index : node.indices) key.push_back(index.IsConstant() ? index.constant() : kAnyIndex);
    key.insert(key.end(), {static_cast<int64_t>(node.op), static_cast<int64_t>(node.type), node.id,
                           std::bit_cast<int64_t>(node.constant)});
    const auto [entry, added] = known_.try_emplace(std::move(key), Count(counts_));
    if (added) counts_.push_back(0);
    ++counts_[entry->second];
    numbers_[&node] = entry->second;
  }

  bool IsRepeated(const Node& node) const { return counts_[numbers_.at(&node)] > 1; }

 private:
  static constexpr int64_t kAnyIndex = INT64_MIN;

  std::map<std::vector<int64_t>, int> known_;
  std::unordered_map<const Node*, int> numbers_;
  std::vector<int> counts_;
};

Expr MarkTwins(const Expr& root, const Spellings& spellings) {
  std::unordered_map<const Node*, Expr> marked;
  ForEachNode(root, [&](const Expr& node) {
    Node copy = *node;
    for (Expr& operand : copy.operands) operand = marked.at(operand.get());
    if (IsFloatProduct(*node) && spellings.IsRepeated(*node)) copy.fusing = Fusing::kIntoSums;
    marked[node.get()] = SameNode(copy, *node) ? node : Make(copy);
  });
  return marked.at(root.get());
}

}  // namespace

std::vector<Definition> KeepTwinProductsRounded(const Program& program) {
  std::vector<Definition> definitions = program.definitions;
  Spellings spellings;
  bool has_twins = false;
  for (const Definition& definition : definitions) {
    ForEachNode(definition.value, [&](const Expr& node) {
      spellings.Add(*node);
      has_twins |= IsFloatProduct(*node) && spellings.IsRepeated(*node);
    });
  }
  if (!has_twins) return definitions;
  for (Definition& definition : definitions) definition.value = MarkTwins(definition.value, spellings);
  return definitions;
}

}  // namespace hone
