#include "search_spaces/graph/verifier.h"

#include <cmath>

#include "runtime/hardware.h"
#include "search_spaces/graph/online.h"
#include "search_spaces/schedule_space.h"
#include "tests/fixtures/expect.h"
#include "tests/fixtures/kernels.h"

namespace hone {
namespace {

using testing::Optional;

// Sound attention in its online form, for the tests to damage.
class Verifier : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(FindFault(graph_), std::nullopt);
    ASSERT_TRUE(MakeOnline(graph_, Named("top").tensor));
    ASSERT_EQ(FindFault(graph_), std::nullopt);
    ASSERT_EQ(FindFault(graph_, SmallestGroups(graph_)), std::nullopt);
  }

  Stage& Named(const std::string& name) {
    return *std::ranges::find_if(
        graph_.stages, [&](const Stage& stage) { return graph_.tensors[stage.tensor].name == name; });
  }

  // Adds an element of `read` to the value of `reader`.
  void AddRead(const std::string& reader, const std::string& read) {
    const int tensor = Named(read).tensor;
    const Expr load = Load(graph_, tensor, std::vector<Index>(graph_.tensors[tensor].shape.size()));
    Stage& stage = Named(reader);
    stage.value = Apply(Op::kAdd, {stage.value, load});
    Normalize(stage);
  }

  StageGraph graph_ = BuildStageGraph(FromSource(R"(
    kernel k(q: f32[4, 3], k: f32[9, 3], v: f32[9, 3]) -> (y: f32[4, 3], z: f32[4]) {
      scale[l] = sum[d](q[l, d])
      score[l, s] = sum[d](q[l, d] * k[s, d]) * scale[l]
      top[l] = max[s](score[l, s])
      total[l] = sum[s](exp(score[l, s] - top[l]))
      y[l, d] = sum[s](exp(score[l, s] - top[l]) * v[s, d]) / total[l]
      z[l] = y[l, 0]
    })")
                                          .program);
};

TEST_F(Verifier, FindsAReadBeforeItsWrite) {
  AddRead("y", "z");
  EXPECT_THAT(FindFault(graph_), Optional(HasSubstr("'y' reads 'z' before it is written")));
}

TEST_F(Verifier, FindsARunningTotalTakenForAFinalOne) {
  AddRead("y.total", "total.total");
  EXPECT_THAT(FindFault(graph_), Optional(HasSubstr("reads 'total.total' before it is complete")));
}

TEST_F(Verifier, FindsAReadOfALoopsValueFromOutside) {
  AddRead("scale", "total.total");
  EXPECT_THAT(FindFault(graph_), Optional(HasSubstr("'scale' reads 'total.total' from outside its loop")));
}

TEST_F(Verifier, FindsAReadOfAnotherStep) {
  AddRead("top.weights", "score");
  EXPECT_THAT(FindFault(graph_), Optional(HasSubstr("outside the step that is written")));
}

TEST_F(Verifier, FindsAHostThatReadsWhatEachStepOverwrites) {
  AddRead("y", "score");
  EXPECT_THAT(FindFault(graph_), Optional(HasSubstr("only its last step is left")));
}

TEST_F(Verifier, FindsAMissingOrASecondWriter) {
  graph_.stages.push_back(Named("z"));
  EXPECT_THAT(FindFault(graph_), Optional(HasSubstr("'z' is written twice")));
  graph_.stages.resize(graph_.stages.size() - 2);
  EXPECT_THAT(FindFault(graph_), Optional(HasSubstr("'z' is never written")));
}

TEST_F(Verifier, FindsGroupsInTheWrongOrder) {
  std::vector<Group> groups = SmallestGroups(graph_);
  std::ranges::reverse(groups);
  EXPECT_THAT(FindFault(graph_, groups), Optional(HasSubstr("'z' reads 'y' before its group has run")));
}

// Causal attention on zeros, at a size where the online form is the default. Row l has l + 1 equal weights.
Program Attention(const std::string& outputs, const std::string& ending) {
  return FromSource(fmt::format(R"(kernel k(q: f32[L, D], v: f32[S, D]) -> ({}) {{
    score[l, s] = select(s <= l, sum[d](q[l, d] * v[s, d]), -inf)
    top[l] = max[s](score[l, s])
    e[l, s] = exp(score[l, s] - top[l])
    total[l] = sum[s](e[l, s])
    {}
  }})",
                                outputs, ending),
                    "L=4 S=300 D=2")
      .program;
}

TEST(Online, WhatIsMadeOfATotalWaitsForTheTotal) {
  const std::vector<Values> inputs = {{0}, {1}};
  const Program gated = Attention("y: f32[L, D]", R"(gate[l] = total[l] + 10
    y[l, d] = sum[s](e[l, s] * gate[l] * v[s, d]) / total[l])");
  EXPECT_EQ(DefaultSchedule(gated, HostTarget("cpu")).rewrites.online.size(), 1U);
  EXPECT_EQ(Compiled(gated, inputs), Values({11, 11, 12, 12, 13, 13, 14, 14}));

  const Program stored = Attention("y: f32[L], o: f32[L, D]", R"(y[l] = total[l]
    o[l, d] = sum[s](e[l, s] * v[s, d]) / total[l])");
  EXPECT_EQ(Compiled(stored, inputs), Values({1, 2, 3, 4}));

  const Program summed = Attention("y: f32[L]", R"(all = sum[l](total[l])
    y[l] = sum[s](e[l, s] * all) / total[l])");
  EXPECT_EQ(Compiled(summed, inputs), Values({10, 10, 10, 10}));
}

}  // namespace
}  // namespace hone
