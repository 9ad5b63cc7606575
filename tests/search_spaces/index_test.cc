#include "search_spaces/index.h"

#include <gtest/gtest.h>

#include <random>

#include "search_spaces/arithmetic.h"
#include "search_spaces/language/prover.h"

namespace hone {
namespace {

using Model = std::function<int64_t(std::span<const int64_t>)>;

std::pair<Index, Model> RandomIndex(std::mt19937_64& random, int depth) {
  const auto number = static_cast<int64_t>(random() % 9) - 4;
  const int variable = static_cast<int>(random() % 3);
  if (depth == 0)
    return {Index::Variable(variable) + number, [=](auto point) { return point[variable] + number; }};
  const std::pair<Index, Model> a = RandomIndex(random, depth - 1);
  const int64_t divisor = 2 + std::abs(number);
  switch (random() % 4) {
    case 0:
      return {a.first * number, [=](auto point) { return a.second(point) * number; }};
    case 1:
      return {a.first.Quotient(divisor), [=](auto point) { return FloorDiv(a.second(point), divisor); }};
    case 2:
      return {a.first.Remainder(divisor),
              [=](auto point) { return (a.second(point) % divisor + divisor) % divisor; }};
    default:
      break;
  }
  const std::pair<Index, Model> b = RandomIndex(random, depth - 1);
  return {a.first - b.first, [=](auto point) { return a.second(point) - b.second(point); }};
}

TEST(Index, AgreesWithPlainArithmeticAndItsProofsAreSound) {
  std::mt19937_64 random(1);
  const std::vector<Interval> ranges = {{0, 1}, {0, 6}, {-3, 4}};
  int tight_proofs = 0;
  for (int round = 0; round < 500; ++round) {
    const auto [index, model] = RandomIndex(random, 3);
    const Index pulled = index.PullOut(0, ranges);
    const Interval bounds = index.Bounds(ranges);
    int64_t lowest = INT64_MAX;
    for (int64_t i = 0; i < int64_t{2} * 7 * 8; ++i) {
      const std::vector<int64_t> point = {i % 2, i / 2 % 7, i / 14 - 3};
      ASSERT_EQ(index.Evaluate(point), model(point));
      ASSERT_EQ(pulled.Evaluate(point), model(point));
      ASSERT_TRUE(bounds.low <= model(point) && model(point) <= bounds.high);
      lowest = std::min(lowest, model(point));
    }
    ASSERT_FALSE(ProveNonNegative(index - (lowest + 1), ranges));
    tight_proofs += ProveNonNegative(index - lowest, ranges) ? 1 : 0;
  }
  EXPECT_GT(tight_proofs, 400);
}

}  // namespace
}  // namespace hone
