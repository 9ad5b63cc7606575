#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "search_spaces/program.h"

namespace hone {

// At what share of a definition's points each node must be computed. It need not be where a condition on
// indices hides it, or where its value is known whatever the data: a product with padding, or the exponential
// of a masked score. Shares are estimated from a fixed sample of points, and are exactly 1 in a program with
// no such conditions.
class NeededShares {
 public:
  using ByNode = std::unordered_map<const Node*, double>;

  // `program` must outlive it.
  explicit NeededShares(const Program& program);

  ByNode Of(const Definition& definition) const;

 private:
  // A definition's distinct nodes, operands first.
  struct Listing {
    struct Item {
      const Node* node;
      std::vector<int> operands;  // positions in `items`
    };
    std::vector<Item> items;
    bool conditional = false;  // whether any value may be known at some points
    double cost = 0;           // nodes that evaluating one point visits, in the definitions that it reads too
  };
  using Values = std::vector<std::optional<double>>;

  Listing List(const Definition& definition) const;
  // The listing of the tensor that `node` loads, if it is worth following there.
  const Listing* Followed(const Node& node) const;
  Values Evaluate(const Listing& listing, std::span<const int64_t> point) const;
  std::optional<double> KnownLoad(const Node& load, std::span<const int64_t> point) const;

  std::unordered_map<int, Listing> listings_;  // by tensor
};

}  // namespace hone
