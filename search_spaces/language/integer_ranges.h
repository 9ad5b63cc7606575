// The values that an integer expression would take if nothing wrapped.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>

#include "search_spaces/program.h"

namespace hone {

// Both ends are included. They are exact up to 2^53.
struct IntegerRange {
  double low = 0;
  double high = 0;

  bool FitsI32() const { return low >= INT32_MIN && high <= INT32_MAX; }
  double Magnitude() const { return std::max(-low, high); }
};

// A range follows from sizes, indices, numbers, conditions and 8-bit types. Arithmetic on the elements of an
// i32 tensor has none: it is done on 32 bits.
class IntegerRanges {
 public:
  // `tensors` may grow, and must outlive this.
  explicit IntegerRanges(const std::vector<Tensor>& tensors) : tensors_(tensors) {}

  // The kernel asks for just the low 32 bits of this value, by writing i32(...).
  void MarkWrapped(const Expr& value) { wrapped_.insert(value); }
  void SetTemporary(int tensor, std::optional<IntegerRange> range) { temporaries_[tensor] = range; }

  // Nothing for a value that is not an integer. `axes` are those of the node's statement.
  std::optional<IntegerRange> Of(const Expr& node, std::span<const Axis> axes);

 private:
  std::optional<IntegerRange> Derive(const Node& node, std::span<const Axis> axes);
  std::optional<IntegerRange> OfLoad(const Node& load) const;

  const std::vector<Tensor>& tensors_;
  std::set<Expr> wrapped_;
  std::map<int, std::optional<IntegerRange>> temporaries_;
  std::map<Expr, std::optional<IntegerRange>> known_;
};

}  // namespace hone
