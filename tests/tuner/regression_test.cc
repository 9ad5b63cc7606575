#include <cmath>
#include <random>

#include "tests/fixtures/simulation.h"
#include "tuner/regression/changes.h"
#include "tuner/regression/compare.h"

#include "tests/fixtures/expect.h"

namespace hone {
namespace {

TEST(Statistics, TailsAgreeWithPrintedTables) {
  EXPECT_NEAR(StudentTail(4.541, 3), 0.01, 1e-5);
  EXPECT_NEAR(StudentTail(-2.042, 30), 0.975, 1e-4);
  EXPECT_NEAR((Estimate{0, 2, 10}.Margin(0.025)), 2 * 2.228, 0.005);
  EXPECT_NEAR(CombinedTail(std::vector{0.1, 0.1}), 0.0561, 1e-4);
}

TEST(Check, E1UnchangedJobsPassThroughNoiseBetweenRuns) {
  const Tally tally = Simulate({.noise = 0.05, .jobs = 100});
  EXPECT_LE(tally.false_alarms + tally.asked_for_reruns, 2);
}

TEST(Check, NamesOneSlowerBenchmarkAmongTwoHundred) {
  for (const bool heavy : {false, true}) {
    const Tally tally = Simulate({.heavy_tails = heavy, .slowdown = 1.25, .jobs = 20});
    EXPECT_GE(tally.named, 19) << heavy;
    EXPECT_LE(tally.false_alarms, 1) << heavy;
    EXPECT_EQ(tally.asked_for_reruns > 0, heavy);
  }
}

TEST(Changes, StepsAreFoundAndOutliersAreNot) {
  std::mt19937_64 random(1);
  const std::string label;
  Series series;
  for (int i = 0; i < 1200; ++i) {
    const double level = i < 40 ? 100 : i < 900 ? 108 : 90;
    series.times_ns.push_back(level * (i % 97 == 5 ? 2 : 1) *
                              std::exp(std::normal_distribution(0.0, 0.015)(random)));
    series.labels.push_back(&label);
  }
  const std::vector<Change> changes = FindChanges(series, 0.02);
  ASSERT_EQ(changes.size(), 2U);
  EXPECT_NEAR(changes[0].point, 40, 1);
  EXPECT_NEAR(changes[1].point, 900, 1);
  EXPECT_NEAR(changes[1].after_ns, 90, 1);
  EXPECT_EQ(FindChanges(series, 0.1).size(), 1U);
}

TEST(Compare, TurnsCancelDriftAndMeasureOnlyTheUndecidedAgain) {
  std::mt19937_64 random(2);
  double machine = 1;
  std::map<std::string, int> runs;
  const auto run = [&](bool head, const std::vector<std::string>& names) {
    machine *= 1.004;
    BenchmarkFile file;
    for (const std::string& name :
         names.empty() ? std::vector<std::string>{"noisy", "quiet", "slower"} : names) {
      const double noise = std::normal_distribution(0.0, name == "quiet" ? 0.002 : 0.06)(random);
      file.results[name].samples_ns = {machine * std::exp(noise) * (head && name == "slower" ? 1.05 : 1)};
      ++runs[name];
    }
    return file;
  };
  const std::vector<Finding> verdicts = CompareInTurns(run, Thresholds(), [] { return true; });
  EXPECT_EQ(verdicts[0].kind, Finding::kUnchanged);
  EXPECT_EQ(verdicts[1].kind, Finding::kUnchanged);
  EXPECT_EQ(verdicts[2].kind, Finding::kRegressed);
  EXPECT_LT(runs["quiet"], runs["slower"]);
  EXPECT_EQ(CompareInTurns(run, Thresholds(), [] { return false; })[0].kind, Finding::kSuspect);
}

}  // namespace
}  // namespace hone
