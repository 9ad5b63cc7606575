#include "codegen/long_sums.h"

#include <algorithm>

#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

// A total of at most this many parts stays in f32, where they cost 1.4e-6. Blocks, then cache tiles, and
// the terms of a block come to less than 1e-5 together.
constexpr int64_t kMostNarrowParts = 64;

// Ending a block takes about 1% of a matrix product's time, which has no slack to hide it in. Up to this
// depth such a product is summed straight through, and equal terms may drift by 9e-5.
constexpr double kDeepestPlainContraction = 4096;

bool IsContraction(const Stage& stage, const Node& term) {
  const auto reused = [&](const Expr& factor) { return (stage.SpatialMask() & ~factor->axis_mask) != 0; };
  return term.op == Op::kMultiply && std::ranges::any_of(term.operands, reused);
}

}  // namespace

bool IsLongSum(const Stage& stage, const Reduction& reduction) {
  if (reduction.combiner != Op::kAdd || !IsFloat(reduction.term->type)) return false;
  const double terms = stage.Points(~stage.SpatialMask());
  const double depth = terms * static_cast<double>(stage.pieces);
  return terms > kBlockTerms && (depth > kDeepestPlainContraction || !IsContraction(stage, *reduction.term));
}

bool HasLongSum(const Stage& stage) {
  return std::ranges::any_of(stage.reductions,
                             [&](const Reduction& reduction) { return IsLongSum(stage, reduction); });
}

ScalarType TotalType(const Stage& stage, const Reduction& reduction, int64_t parts) {
  return parts > kMostNarrowParts && IsLongSum(stage, reduction) ? ScalarType::kF64 : reduction.term->type;
}

BlockTotals::BlockTotals(ir::Builder& builder, const Stage& stage,
                         const std::vector<std::vector<ir::Register>>& accumulators, int64_t blocks)
    : builder_(builder) {
  for (int i = 0; i < Count(stage.reductions); ++i) {
    if (!IsLongSum(stage, stage.reductions[i])) continue;
    const ScalarType type = TotalType(stage, stage.reductions[i], blocks);
    const int lanes = builder.TypeOf(accumulators[i][0]).lanes;
    const int buffer = builder.AddBuffer({"blocks", type, int64_t{Count(accumulators[i])} * lanes});
    Index offset = lanes > 1 ? Index::Variable(ir::kLane) : 0;
    for (const ir::Register accumulator : accumulators[i]) {
      totals_.push_back({accumulator, {buffer, offset}});
      builder.Store(totals_.back().address, builder.Constant({type, lanes}, 0));
      offset = offset + lanes;
    }
  }
}

ir::Register BlockTotals::Sum(const Total& total) {
  const ir::Register so_far = builder_.Load(total.address, builder_.TypeOf(total.accumulator).lanes);
  const ir::Register block = builder_.Convert(total.accumulator, builder_.TypeOf(so_far).scalar);
  return builder_.Apply(Op::kAdd, {so_far, block});
}

void BlockTotals::EndBlock() {
  for (const Total& total : totals_) {
    builder_.Store(total.address, Sum(total));
    builder_.Assign(total.accumulator, builder_.Constant(builder_.TypeOf(total.accumulator), 0));
  }
}

void BlockTotals::Finish() {
  for (const Total& total : totals_) {
    const ScalarType type = builder_.TypeOf(total.accumulator).scalar;
    builder_.Assign(total.accumulator, builder_.Convert(Sum(total), type));
  }
}

}  // namespace hone
