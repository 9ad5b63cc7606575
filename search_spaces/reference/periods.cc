#include "search_spaces/reference/periods.h"

#include <tbb/blocked_range.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

// Interpreting fewer points than this takes less time than compiling a batch.
constexpr double kLeastFoldedPoints = 1 << 22;
constexpr int64_t kLeastPeriod = 11;
constexpr int64_t kElementsInATask = 1 << 16;

int64_t PrimeFrom(int64_t number) {
  for (int64_t divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return PrimeFrom(number + 1);
  }
  return number;
}

// Sets of tensor dimensions that must repeat alike. Those that cannot repeat are in the set of kFixed.
class Dimensions {
 public:
  static constexpr int kFixed = 0;

  explicit Dimensions(const Program& program) : program_(program) {
    for (const Tensor& tensor : program.tensors) {
      firsts_.push_back(Count(extents_));
      extents_.insert(extents_.end(), tensor.shape.begin(), tensor.shape.end());
    }
    sets_.resize(extents_.size());
    std::iota(sets_.begin(), sets_.end(), 0);
    for (const Definition& definition : program.definitions) {
      ForEachNode(definition.value, [&](const Expr& node) {
        for (int d = 0; d < Count(node->indices); ++d) Connect(definition, *node, d);
      });
    }
  }

  // The least extent in the dimension's set, or 0 if it is fixed.
  int64_t LeastExtent(int tensor, int dimension) const {
    int64_t least = INT64_MAX;
    for (int other = 0; other < Count(sets_); ++other) {
      if (sets_[other] == sets_[firsts_[tensor] + dimension]) least = std::min(least, extents_[other]);
    }
    return least;
  }

 private:
  void Join(int a, int b) { std::ranges::replace(sets_, int{sets_[a]}, int{sets_[b]}); }

  // A subscript passes repetition on if it follows one axis of the result, step for step, inside its tensor.
  void Connect(const Definition& definition, const Node& node, int d) {
    const Index& index = node.indices[d];
    const int rank = Count(program_.tensors[definition.tensor].shape);
    const uint64_t axes = index.VariableMask() & ((uint64_t{1} << rank) - 1);
    const int dimension = node.op == Op::kLoad ? firsts_[node.id] + d : kFixed;
    const Interval reach = index.Bounds(Ranges(definition.axes));
    const int first = std::countr_zero(axes);
    if (!std::has_single_bit(axes) || index.Coefficient(first) != 1 || index.UsesInQuotient(first) ||
        reach.low < 0 || reach.high >= extents_[dimension]) {
      Join(dimension, kFixed);
    }
    for (int axis = 0; axis < rank; ++axis) {
      if ((axes >> axis & 1) != 0) Join(firsts_[definition.tensor] + axis, dimension);
    }
  }

  const Program& program_;
  std::vector<int> firsts_;             // the number of each tensor's first dimension
  std::vector<int64_t> extents_ = {0};  // for each number
  std::vector<int> sets_;
};

}  // namespace

Folding Fold(const Program& program, int variant) {
  Folding folding{program, {}};
  for (const Tensor& tensor : program.tensors) folding.periods.push_back(tensor.shape);
  const Work work = CountWork(program);
  if (work.operations + work.bytes < kLeastFoldedPoints) return folding;

  const Dimensions dimensions(program);
  for (int tensor = 0; tensor < Count(program.tensors); ++tensor) {
    for (int d = 0; d < Count(folding.periods[tensor]); ++d) {
      const int64_t least = dimensions.LeastExtent(tensor, d);
      int64_t period = PrimeFrom(std::max(kLeastPeriod, static_cast<int64_t>(std::sqrt(least)) + 1));
      for (int i = 0; i < variant; ++i) period = PrimeFrom(period + 1);
      if (period >= least) continue;
      folding.periods[tensor][d] = period;
      folding.program.tensors[tensor].shape[d] -= least - period;
    }
  }
  for (Definition& definition : folding.program.definitions) {
    const std::vector<int64_t>& shape = folding.program.tensors[definition.tensor].shape;
    for (int axis = 0; axis < Count(shape); ++axis) definition.axes[axis].extent = shape[axis];
  }
  return folding;
}

void ForEachRun(std::span<const int64_t> shape, std::span<const int64_t> periods, const RunVisitor& visit) {
  // The dimensions after the last that repeats are as one element.
  int rank = Count(periods);
  while (rank > 0 && periods[rank - 1] == shape[rank - 1]) --rank;
  const auto product = [](std::span<const int64_t> extents) {
    return std::accumulate(extents.begin(), extents.end(), int64_t{1}, std::multiplies());
  };
  const int64_t inner = product(shape.subspan(rank));
  const int64_t width = rank == 0 ? inner : shape[rank - 1] * inner;
  const int64_t period = rank == 0 ? inner : periods[rank - 1] * inner;
  const auto in_range = [&](const tbb::blocked_range<int64_t>& range) {
    for (int64_t at = range.begin(), length = 0; at < range.end(); at += length) {
      int64_t place = at % width % period;
      length = std::min({period - place, width - at % width, range.end() - at});
      for (int64_t d = rank - 2, rest = at / width, weight = period; d >= 0; rest /= shape[d--]) {
        place += rest % shape[d] % periods[d] * weight;
        weight *= periods[d];
      }
      visit(at, place, length);
    }
  };
  tbb::parallel_for(tbb::blocked_range<int64_t>(0, product(shape), kElementsInATask), in_range);
}

}  // namespace hone
