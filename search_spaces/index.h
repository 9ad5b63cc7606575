// Quasi-affine integer expressions: subscripts, addresses, loop bounds and conditions.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace hone {

// Both ends are included.
struct Interval {
  int64_t low = 0;
  int64_t high = 0;
};

// constant + sum of coefficient * (variable | floor(Index / divisor)), kept in a canonical form, so that
// equal sums compare equal. A remainder is e - d * floor(e / d), which lets fused axes cancel in an
// address. Operations throw Error on overflow.
class Index {
 public:
  struct Term {
    int64_t coefficient = 1;
    int variable = -1;  // -1 for a quotient
    std::shared_ptr<const Index> dividend;
    int64_t divisor = 1;
  };

  Index(int64_t constant = 0) : constant_(constant) {}  // NOLINT(google-explicit-constructor)
  static Index Variable(int variable);

  int64_t constant() const { return constant_; }
  const std::vector<Term>& terms() const { return terms_; }
  bool IsConstant() const { return terms_.empty(); }
  // The variable that this expression is, alone, or -1.
  int AsVariable() const;
  // The coefficient of `variable` outside quotients.
  int64_t Coefficient(int variable) const;
  bool Uses(int variable) const;
  bool UsesInQuotient(int variable) const;
  // The highest variable that occurs, or -1.
  int LastVariable() const;
  // Bit v is set if variable v occurs. Variables are below 64.
  uint64_t VariableMask() const;

  // `divisor` is positive.
  Index Quotient(int64_t divisor) const;
  Index Remainder(int64_t divisor) const { return *this - Quotient(divisor) * divisor; }

  // Replaces each variable v by values[v].
  Index Substitute(std::span<const Index> values) const;
  int64_t Evaluate(std::span<const int64_t> values) const;
  Interval Bounds(std::span<const Interval> ranges) const;
  // An equal expression, given the ranges, in which `variable` stands outside quotients where it can.
  Index PullOut(int variable, std::span<const Interval> ranges) const;

  std::string ToString(const std::function<std::string(int)>& variable_name) const;

  friend Index operator+(const Index& a, const Index& b);
  friend Index operator*(Index a, int64_t factor);
  friend Index operator-(const Index& a, const Index& b) { return a + b * -1; }
  friend std::strong_ordering operator<=>(const Index& a, const Index& b);
  friend bool operator==(const Index& a, const Index& b) { return std::is_eq(a <=> b); }

 private:
  // Rebuilds the sum from what `map` gives for each term, taken with coefficient 1.
  template <typename Map>
  Index MapTerms(const Map& map) const;

  int64_t constant_;
  std::vector<Term> terms_;
};

// The row-major offset of `subscripts` in `shape`.
Index Flatten(std::span<const Index> subscripts, std::span<const int64_t> shape);

}  // namespace hone
