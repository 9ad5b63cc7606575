#include "search_spaces/work/needed_work.h"

#include "tests/fixtures/expect.h"
#include "tests/fixtures/kernels.h"

namespace hone {
namespace {

Needs NeedsOf(const std::string& source) { return CountNeeds(FromSource(source).program); }
Needs NeedsOfBuiltin(const std::string& text) { return CountNeeds(ParseWorkload(text).program); }

double CountOf(const Needs& needs, Op op, ScalarType type = ScalarType::kF32) {
  double count = 0;
  for (const InstructionCount& instruction : needs.instructions)
    count += instruction.op == op && instruction.type == type ? instruction.count : 0;
  return count;
}

TEST(NeededWork, AProductIsMultiplyAddsOfItsOwnType) {
  const Needs needs = NeedsOfBuiltin("matmul M=2 N=3 K=5 T=f64");
  EXPECT_EQ(needs.operations, 2 * 30);
  EXPECT_EQ(needs.read_bytes, 8 * (10 + 15));
  EXPECT_EQ(needs.written_bytes, 8 * 6);
  ASSERT_EQ(needs.instructions.size(), 1);
  EXPECT_EQ(CountOf(needs, Op::kMultiplyAdd, ScalarType::kF64), 30);
  EXPECT_EQ(NeedsOfBuiltin("linear_i8 M=2 N=3 K=5").instructions.at(0).factors,
            std::pair(ScalarType::kU8, ScalarType::kI8));
}

TEST(NeededWork, SoftmaxHasItsExponentialsAndMaxima) {
  const Needs needs = NeedsOfBuiltin("softmax M=4 N=100");
  EXPECT_EQ(CountOf(needs, Op::kExp), 400);
  EXPECT_EQ(CountOf(needs, Op::kMax), 4 * 99);
  EXPECT_EQ(CountOf(needs, Op::kDivide), 400);
}

TEST(NeededWork, ARepeatedValueCountsOnceAndAnUnreadOneNever) {
  EXPECT_EQ(NeedsOfBuiltin("pairwise_distance M=2 N=3 K=5").operations, 3 * 30);
  const Needs needs = NeedsOf(R"(kernel k(x: f32[40], unused: f32[99]) -> (y: f32[10]) {
    dead[i] = exp(unused[i])
    y[i] = tanh(x[4 * i]) + tanh(x[4 * i])
  })");
  EXPECT_EQ(needs.operations, 2 * 10);
  EXPECT_EQ(needs.read_bytes, 4 * 10);
}

TEST(NeededWork, WhatAMaskHidesIsNotNeeded) {
  const double spread = NeedsOf(R"(kernel k(x: f32[256, 8], w: f32[4, 8]) -> (y: f32[512]) {
    y[p] = sum[r, c](select((p - r) % 2 == 0, pad(x[(p - r) / 2, c], 0), 0) * w[r, c])
  })")
                            .operations;
  EXPECT_NEAR(spread / (2 * 512 * 4 * 8), 0.5, 0.02);
  const std::string attention = "attention B=1 L=256 S=256 D=64 causal=";
  EXPECT_NEAR(NeedsOfBuiltin(attention + "1").operations / NeedsOfBuiltin(attention + "0").operations, 0.5,
              0.02);
  const double padded = NeedsOfBuiltin("conv2d N=1 H=3 W=3 C=8 K=8 R=3 S=3 padding=1").operations;
  EXPECT_NEAR(padded / (2 * 81 * 64), 49.0 / 81, 0.02);
}

TEST(NeededWork, AnEmptyProgramNeedsNothing) {
  const Needs needs = NeedsOfBuiltin("matmul M=0 N=3 K=5");
  EXPECT_EQ(needs.operations + needs.read_bytes + needs.written_bytes, 0);
}

}  // namespace
}  // namespace hone
