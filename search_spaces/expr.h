// Typed value expressions over the axes of one statement. Nodes are immutable and may be shared.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <tuple>
#include <vector>

#include "search_spaces/index.h"
#include "search_spaces/scalar_type.h"

namespace hone {

// clang-format off
enum class Op : uint8_t {
  kConstant,     // `constant`
  kIndex,        // indices[0], as an i32
  kHolds,        // indices[0] >= 0
  kLoad,         // tensor `id` at `indices`; 0 where one of `guards` is negative
  kReduce,       // operands[0] combined by `combiner` over `axes`
  kAccumulator,  // the result of reduction `id` of a Stage
  kConvert,      // operands[0] rounded to `storage`
  kNegate, kAdd, kSubtract, kMultiply, kDivide, kFloorDivide, kModulo, kBitAnd, kShiftRight,
  kLess, kLessEqual, kEqual, kAnd, kOr, kNot, kSelect,
  kAbs, kFloor, kRound, kMin, kMax, kSqrt, kRsqrt, kExp, kLog, kTanh, kErf, kSin, kCos, kPow,
  kDecay,        // in an online reduction only: exp of a value up to 0, within 4 + 2|x| ulp, or 0 if subnormal
  kMultiplyAdd,  // in loop IR only
  kPack,         // in a staging's copy only: loads of narrow elements, as one word
};
// clang-format on

struct OpTraits {
  std::string_view name;
  int cost;  // roughly, in vector instructions
};
const OpTraits& Traits(Op op);

// Where a product of floats may be fused with the addition that reads it, and so go unrounded. The choice
// rests on the expression alone, so that all copies of it give the same bits.
enum class Fusing : uint8_t { kAnywhere, kIntoSums, kNowhere };

struct Node;
using Expr = std::shared_ptr<const Node>;

struct Node {
  Op op = Op::kConstant;
  ScalarType type = ScalarType::kF32;  // bool, i32, f32 or f64
  std::vector<Expr> operands;
  double constant = 0;
  int id = 0;
  std::vector<Index> indices;
  std::vector<Index> guards;
  std::vector<int> axes;
  Op combiner = Op::kAdd;
  ScalarType storage = ScalarType::kF32;
  Fusing fusing = Fusing::kAnywhere;

  // Filled in by Make.
  uint64_t axis_mask = 0;  // the axes the value depends on; an accumulator counts as all of them
  int64_t size = 1;        // nodes, were none shared
  int depth = 1;
};

Expr Make(Node node);
Expr Constant(ScalarType type, double value);
Expr Holds(const Index& condition);
Expr Convert(const Expr& value, ScalarType storage);
// Operands already agree in type. Conditions that are constant fold away.
Expr Apply(Op op, std::vector<Expr> operands);

inline bool IsFloatProduct(const Node& node) { return node.op == Op::kMultiply && IsFloat(node.type); }

// The value that `combiner` (add, min or max) starts from.
double Identity(Op combiner, ScalarType type);

// Calls `visit` once on each distinct node, operands first.
void ForEachNode(const Expr& root, const std::function<void(const Expr&)>& visit);

// Rebuilds `root` from the leaves up; `rewrite` sees each node with its operands already rewritten.
Expr Rewrite(const Expr& root, const std::function<Expr(const Expr&)>& rewrite);

// Replaces each axis a by values[a]. The axes that a reduction binds must map to variables.
Expr SubstituteAxes(const Expr& root, std::span<const Index> values);

// Equality of the node itself, with operands compared by address.
bool SameNode(const Node& a, const Node& b);

// Rebuilds expressions so that equal parts, of one or of several, are one node.
class NodeSharer {
 public:
  Expr Share(const Expr& root);

 private:
  std::map<std::tuple<Op, std::vector<Expr>, std::vector<Index>>, std::vector<Expr>> seen_;
};

// The summed cost of the distinct nodes.
int64_t Cost(const Expr& root);

}  // namespace hone
