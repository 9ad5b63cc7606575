// The search and its statistics, on scripted times.
#include <numeric>
#include <set>

#include "tests/fixtures/expect.h"
#include "tests/fixtures/kernels.h"
#include "tests/fixtures/scratch.h"
#include "tests/fixtures/spaces.h"
#include "tuner/measure/stopwatch.h"
#include "tuner/search/suite_tuner.h"
#include "tuner/strategies/strategy.h"

namespace hone {
namespace {

Workload NumberedKernel(int number) {
  return FromSource(fmt::format("kernel k() -> (y: i32) {{ y = {} }}", number));
}

class Search : public testing::Test {
 protected:
  // Each call tunes another kernel, so it starts with no trials.
  TuneResult Tune(Space& space, const ScriptedBench::Timer& timer, const SearchOptions& options) {
    ScriptedBench bench(timer);
    return TuneOn(bench, space, database_, NumberedKernel(++workloads_), options);
  }

  // 200 variants of 1,000 ns, but for one of `special_ns`, with 5% noise.
  TuneResult TuneNoisy(uint64_t seed, const std::string& special, double special_ns) {
    std::mt19937_64 random(seed);
    std::normal_distribution<double> noise(1, 0.05);
    ListSpace space(Numbered("v", 200));
    const auto timer = [&](const std::string& schedule) {
      return (schedule == special ? special_ns : 1000) * noise(random);
    };
    return Tune(space, timer, {.strategy = "random", .seed = seed, .compile_threads = 50});
  }

  Scratch folder_;
  Database database_{folder_ / "a.db", sql::Access::kWrite};
  int workloads_ = 0;
};

TEST_F(Search, B1_LuckDoesNotMakeAWinner) {
  int changes = 0;
  double mean_ns = 0;
  for (int seed = 0; seed < 100; ++seed) {
    const TuneResult result = TuneNoisy(seed, "", 0);
    changes += result.schedule != "v0" ? 1 : 0;
    mean_ns += result.best_ns / 100;
  }
  EXPECT_LE(changes, 5);
  EXPECT_NEAR(mean_ns, 1000, 10);
}

TEST_F(Search, B1_ATrueGainOfTenPercentWins) {
  int wins = 0;
  for (int seed = 0; seed < 100; ++seed) {
    const std::string special = "v" + std::to_string(1 + seed * 2);
    wins += TuneNoisy(seed, special, 900).schedule == special ? 1 : 0;
  }
  EXPECT_GE(wins, 95);
}

TEST_F(Search, B2_DriftDoesNotHideAThreePercentGain) {
  for (const double drift : {0.1, -0.1}) {
    for (const char* special : {"v1", "v199"}) {
      ListSpace space(Numbered("v", 200));
      std::mt19937_64 random(1);
      std::normal_distribution<double> noise(1, 0.005);
      double samples = 0;
      double samples_in_a_run = INFINITY;
      const auto timer = [&](const std::string& schedule) {
        return (schedule == special ? 970 : 1000) * (1 + drift * ++samples / samples_in_a_run) *
               noise(random);
      };
      Tune(space, timer, {.strategy = "exhaustive"});
      samples_in_a_run = std::exchange(samples, 0);
      EXPECT_EQ(Tune(space, timer, {.strategy = "exhaustive"}).schedule, special) << drift;
    }
  }
}

TEST_F(Search, LosersGetOneSampleAndContendersMore) {
  ListSpace space({"first", "close", "slow"});
  const std::map<std::string, double> times = {{"first", 1000}, {"close", 1010}, {"slow", 3000}};
  Tune(space, [&](const std::string& schedule) { return times.at(schedule); }, {.strategy = "exhaustive"});
  const std::vector<Trial> trials = database_.Trials(TestContext(NumberedKernel(1)));
  EXPECT_GE(trials.at(1).measurement.samples, 6);
  EXPECT_EQ(trials.at(2).measurement.samples, 1);
}

TEST_F(Search, C9_ATimerThatGivesNanOrZeroCrownsNobodyWithIt) {
  const std::map<std::string, double> times = {{"nan", NAN}, {"zero", 0}, {"real", 1000}};
  ListSpace space({"nan", "zero", "real"});
  const TuneResult result = Tune(space, [&](const std::string& schedule) { return times.at(schedule); },
                                 {.strategy = "exhaustive"});
  EXPECT_EQ(result.schedule, "real");
  EXPECT_EQ(result.best_ns, 1000);
  EXPECT_EQ(result.failed, 2);
}

TEST_F(Search, ABusyFirstRunLeavesNoTrialOnItsScale) {
  ListSpace space(Numbered("v", 8));
  double load = 1;
  const auto true_ns = [](const std::string& schedule) { return 2000.0 - 100 * (schedule[1] - '0'); };
  ScriptedBench bench([&](const std::string& schedule) { return load * true_ns(schedule); });
  // The second run's race shows the error, or with nothing left to try its final does. A busy third run
  // changes nothing.
  for (const int first_trials : {1, 3, 8}) {
    const Workload workload = NumberedKernel(first_trials);
    for (const auto& [run_load, trials] : {std::pair(3, first_trials), std::pair(1, 2), std::pair(2, 8)}) {
      load = run_load;
      TuneOn(bench, space, database_, workload, {.strategy = "exhaustive", .max_trials = trials});
    }
    const std::vector<Trial> trials = database_.Trials(TestContext(workload));
    EXPECT_EQ(trials.size(), 8);
    for (const Trial& trial : trials)
      EXPECT_NEAR(trial.measurement.time_ns, true_ns(trial.candidate.schedule), 1e-6) << first_trials;
  }
}

TEST_F(Search, AScheduleThatIsAskedForIsTimedOnTheSameScale) {
  ListSpace space(Numbered("v", 2));
  double time_ns = 3000;
  ScriptedBench bench([&](const std::string&) { return time_ns; });
  TuneOn(bench, space, database_, NumberedKernel(1), {});
  time_ns = 1000;
  EXPECT_EQ(TuneOn(bench, space, database_, NumberedKernel(1), {.only_schedules = {"other"}}).trials, 1);
  for (const Trial& trial : database_.Trials(TestContext(NumberedKernel(1))))
    EXPECT_NEAR(trial.measurement.time_ns, 1000, 1e-6) << trial.candidate.schedule;
}

TEST_F(Search, AnExhaustiveSearchSaysHowMuchItHasCovered) {
  DigitSpace space(2, [](const std::string& digits) { return digits[0] != digits[1]; });
  ScriptedBench bench([](const std::string&) { return 1000; });
  const auto cover = [&](const std::string& strategy, int64_t trials) {
    return TuneOn(bench, space, database_, NumberedKernel(1), {.strategy = strategy, .max_trials = trials})
        .coverage;
  };
  EXPECT_FALSE(cover("random", 10));
  const SearchCoverage cut_short = cover("exhaustive", 20).value_or(SearchCoverage());
  EXPECT_EQ(cut_short.tried, 30);
  EXPECT_EQ(cut_short.size.points, 90);
  EXPECT_FALSE(cut_short.complete);
  EXPECT_TRUE(cover("exhaustive", 60).value_or(SearchCoverage()).complete);
}

TEST_F(Search, TheGuidedStrategyBeatsRandomSearch) {
  const auto bowl = [](const std::string& digits) {
    return std::accumulate(digits.begin(), digits.end(), 100.0,
                           [](double sum, char digit) { return sum + 5 * (digit - '6') * (digit - '6'); });
  };
  double guided = 0;
  double random = 0;
  for (uint64_t seed = 0; seed < 5; ++seed) {
    DigitSpace space(6);
    guided += Tune(space, bowl, {.strategy = "guided", .seed = seed, .max_trials = 200, .compile_threads = 1})
                  .best_ns -
              100;
    random += Tune(space, bowl, {.strategy = "random", .seed = seed, .max_trials = 200, .compile_threads = 1})
                  .best_ns -
              100;
  }
  EXPECT_LT(guided, random / 2);
}

TEST_F(Search, TheNearestShapesChampionIsTriedFirst) {
  DigitSpace space(2);
  for (const auto& [size, digit] : {std::pair(16, 1), std::pair(128, 7), std::pair(4096, 3)}) {
    const Workload tuned = ParseWorkload(fmt::format("transpose M={} N=8", size));
    database_.Crown(TestContext(tuned), {.candidate = {{{"d0", digit}, {"d1", digit}}, ""}, .time_ns = 1});
  }
  ScriptedBench bench([](const std::string& digits) { return digits == "77" ? 10 : 20; });
  EXPECT_EQ(TuneOn(bench, space, database_, ParseWorkload("transpose M=160 N=8"), {.max_trials = 1}).schedule,
            "77");
}

TEST_F(Search, WithNoBudgetASearchEndsOnceNoNeighbourOfItsBestIsUntried) {
  const Suite suite = {{NumberedKernel(1)}};
  const auto bowl = [](const std::string& digits) {
    return std::accumulate(digits.begin(), digits.end(), 100.0,
                           [](double sum, char digit) { return sum + 9 * std::abs(digit - '6'); });
  };
  ScriptedBench bench(bowl);
  const Context context = TestContext(suite[0].workload);
  const TuneResult result = TuneSuite({suite, context.target, context.compiler,
                                       [](const Workload&) { return std::make_unique<DigitSpace>(5); }},
                                      bench, database_)[0];
  EXPECT_TRUE(result.exhausted);
  EXPECT_EQ(result.schedule, "66666");
  EXPECT_LT(result.trials, 1500);
  const auto neighbour = [](const Trial& trial) {
    return std::ranges::count(trial.candidate.schedule, '6') == 4;
  };
  EXPECT_EQ(std::ranges::count_if(database_.Trials(context), neighbour), 45);
}

TEST_F(Search, ABudgetGoesWhereWeightTimesTimeIsGreatest) {
  const Suite suite = {{NumberedKernel(1), 1}, {NumberedKernel(2), 1000}};
  ScriptedBench bench([](const std::string&) {
    usleep(500);
    return 1000;
  });
  const Context context = TestContext(suite[0].workload);
  std::vector<int> turns;
  SuiteTask task{suite,
                 context.target,
                 context.compiler,
                 [](const Workload&) { return std::make_unique<DigitSpace>(9); },
                 {.strategy = "random"}};
  task.budget_seconds = 4;
  task.on_progress = [&](int workload, const TuneResult&, bool done) {
    if (done) turns.push_back(workload);
  };
  const std::vector<TuneResult> results = TuneSuite(task, bench, database_);
  EXPECT_THAT(turns, testing::ElementsAre(0, 1, 1));
  EXPECT_EQ(results[1].trials, std::ssize(database_.Trials(TestContext(suite[1].workload))));
}

TEST(Strategy, EachProposesEveryValidPointOnceAndThenNone) {
  for (const std::string& name : StrategyNames()) {
    DigitSpace space(2, [](const std::string& digits) { return digits[0] != digits[1]; });
    const std::unique_ptr<Strategy> strategy = MakeStrategy(name, space, 1);
    std::multiset<std::string> proposed;
    for (std::vector<Candidate> batch; !(batch = strategy->Propose(7)).empty();) {
      for (const Candidate& candidate : batch) {
        proposed.insert(candidate.schedule);
        strategy->Observe(candidate.point, candidate.schedule[0] == '3'
                                               ? std::nullopt
                                               : std::optional(1.0 + candidate.schedule[1]));
      }
    }
    EXPECT_EQ(proposed.size(), 90) << name;
    EXPECT_EQ(std::set(proposed.begin(), proposed.end()).size(), 90) << name;
  }
}

// Counting walks bounds time and memory alike: a walk takes microseconds, and keeps nothing.
TEST(Strategy, B6_AHugeSpaceIsSampledLazilyAndAnEmptyOneNamesTheConstraint) {
  for (const std::string& name : StrategyNames()) {
    DigitSpace huge(12);
    EXPECT_EQ(MakeStrategy(name, huge, 0)->Propose(4).size(), 4);
    EXPECT_LT(huge.walks(), 1000) << name;
    DigitSpace empty(12, [](const std::string&) { return false; });
    EXPECT_THAT(ErrorOf([&] { MakeStrategy(name, empty, 0)->Propose(4); }),
                HasSubstr("most often is: the digits are allowed"));
    EXPECT_LT(empty.walks(), 250'000) << name;
  }
  DigitSpace huge(12);
  EXPECT_NEAR(huge.Size().points, 1e12, 1e6);
}

TEST(Stopwatch, B3_TheFlushIsOutsideTheSample) {
  double flushed_at = 0;
  const auto flush = [&] {
    usleep(20'000);
    flushed_at = Now();
  };
  const double sample_ns =
      Stopwatch::ColdNs([&](int64_t times) { EXPECT_TRUE(times == 1 && flushed_at > 0); }, flush);
  EXPECT_LE(sample_ns, (Now() - flushed_at) * 1e9);
}

}  // namespace
}  // namespace hone
