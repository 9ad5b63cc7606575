// Candidates that are wrong, crash, hang or hog, in real worker processes.
#include <csignal>
#include <fstream>
#include <thread>

#include "tests/fixtures/expect.h"
#include "tests/fixtures/faults.h"
#include "tests/fixtures/scratch.h"
#include "tests/fixtures/spaces.h"
#include "tuner/measure/device_lock.h"

namespace hone {
namespace {

using Schedules = std::vector<std::string>;

Schedules operator+(Schedules first, const Schedules& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class Isolation : public testing::Test {
 protected:
  TuneResult Tune(const Schedules& schedules) {
    Supervisor supervisor(options_);
    ListSpace space(schedules);
    return TuneOn(supervisor, space, database_, FaultyWorkload(), {.strategy = "exhaustive"});
  }

  std::vector<Trial> Trials() { return database_.Trials(TestContext(FaultyWorkload())); }
  int64_t CountOf(Outcome outcome) {
    return std::ranges::count(Trials(), outcome,
                              [](const Trial& trial) { return trial.measurement.outcome; });
  }
  std::string Champion() {
    return database_.CurrentChampion(TestContext(FaultyWorkload()))
        .value_or(hone::Champion())
        .candidate.schedule;
  }

  // "OUTCOME in PHASE: DETAIL" for each trial of the schedule.
  Schedules Stored(const std::string& schedule) {
    Schedules found;
    for (const auto& [candidate, measurement, job] : Trials()) {
      if (candidate.schedule == schedule)
        found.push_back(fmt::format("{} in {}: {}", Name(measurement.outcome), Name(measurement.phase),
                                    measurement.detail));
    }
    return found;
  }

  static auto Once(const std::string& text) { return testing::ElementsAre(HasSubstr(text)); }
  Schedules TunerCommand(const Schedules& schedules) const {
    return Schedules{HONE_FAULTY_PROGRAM, folder_ / "a.db"} + schedules;
  }

  Scratch folder_;
  Database database_{folder_ / "a.db", sql::Access::kWrite};
  SupervisorOptions options_ = FaultyWorkerOptions();
};

TEST_F(Isolation, A1_FasterWrongCandidatesLoseAndAreStoredWithTheReason) {
  const TuneResult result = Tune({"good:0", "one_off:0", "all_nan:0", "silent:0", "unlinkable:0"});
  EXPECT_EQ(Champion(), "good:0");
  EXPECT_EQ(result.failed, 4);
  EXPECT_THAT(Stored("one_off:0"), Once("wrong in check: y[500] (index 500): expected"));
  EXPECT_THAT(Stored("all_nan:0"), Once("actual nan"));
  EXPECT_THAT(Stored("silent:0"), Once("wrong in check: y[0]"));
  EXPECT_THAT(Stored("unlinkable:0"), Once("rejected in link: undefined symbol 'unlinkable'"));
}

TEST_F(Isolation, AFinalistThatMishandlesNanLoses) {
  Tune({"good:0", "loses_nan:0"});
  EXPECT_EQ(Champion(), "good:0");
  EXPECT_THAT(Stored("loses_nan:0"),
              testing::ElementsAre(HasSubstr("measured"), HasSubstr("inputs with NaN and infinity")));
}

TEST_F(Isolation, ACandidateThatGoesWrongAfterManyRunsLoses) {
  Tune({"good:0", "wears_out:0"});
  EXPECT_EQ(Champion(), "good:0");
  EXPECT_THAT(Stored("wears_out:0"), Once("wrong in time: y[7]"));
}

TEST_F(Isolation, A2_NoCandidateInheritsAnothersOutput) {
  Tune({"skips_tail:0", "good:0", "skips_tail:1"});
  for (const char* schedule : {"skips_tail:0", "skips_tail:1"})
    EXPECT_THAT(Stored(schedule), Once("index 992"));
}

TEST_F(Isolation, A4_CrashesCostOneTrialEach) {
  Schedules schedules = Numbered("good:", 20);
  schedules[5] = "llvm_abort:0";
  schedules[13] = "segfault:0";
  EXPECT_EQ(Tune(schedules).trials, 20);
  EXPECT_EQ(CountOf(Outcome::kMeasured), 18);
  EXPECT_THAT(Stored("llvm_abort:0"),
              Once("crashed in compile: signal 6 (SIGABRT): LLVM ERROR: cannot select"));
  EXPECT_THAT(Stored("segfault:0"), Once("crashed in check: signal 11 (SIGSEGV)"));
}

TEST_F(Isolation, A5_B8_HangsTimeOutAndGetOneRetry) {
  options_.compile_timeout_seconds = options_.run_timeout_seconds = 0.7;
  const Schedules schedules = {"good:0", "hang:0", "slow_compile:0", "good:1"};
  Tune(schedules);
  EXPECT_THAT(Stored("hang:0"), Once("timed_out in check"));
  EXPECT_THAT(Stored("slow_compile:0"), Once("timed_out in compile"));
  EXPECT_EQ(CountOf(Outcome::kMeasured), 2);
  const TuneResult retried = Tune(schedules);
  EXPECT_EQ(retried.trials, 2);
  EXPECT_NE(retried.status, Status::kFailed);
  EXPECT_EQ(Tune(schedules).trials, 0);
}

TEST_F(Isolation, A5_SignalsEndTheJobWithinTwoSecondsAndKeepResults) {
  for (const int signal : {SIGINT, SIGTERM}) {
    const size_t before = Trials().size();
    Child tuner(TunerCommand(Numbered(fmt::format("good:{}", signal), 256) + Schedules{"hang:0"}),
                folder_.path());
    ASSERT_TRUE(Eventually([&] { return Trials().size() > before; }));
    kill(tuner.pid(), signal);
    EXPECT_TRUE(Eventually([&] { return !IsRunning(tuner.pid()); }, 2));
    EXPECT_EQ(tuner.Wait().code, 3);
    EXPECT_THAT(Champion(), testing::StartsWith("good:"));
  }
}

TEST_F(Isolation, A5_A6_AWorkerInAnEndlessKernelDoesNotOutliveItsSupervisor) {
  for (const int signal : {SIGKILL, SIGTERM}) {
    Child tuner(TunerCommand({"hang:0"}), folder_.path());
    std::vector<pid_t> workers;
    const auto hanging = [&] {
      workers = ChildrenOf(tuner.pid());
      return !workers.empty() &&
             ReadFile("/proc/" + std::to_string(workers[0]) + "/maps").find("r-xp 00000000 00:00 0 \n") !=
                 std::string::npos;
    };
    ASSERT_TRUE(Eventually(hanging)) << "the worker never loaded the kernel";
    kill(tuner.pid(), signal);
    EXPECT_TRUE(Eventually([&] { return !IsRunning(tuner.pid()) && !IsRunning(workers[0]); }, 2));
  }
}

TEST_F(Isolation, A7_AnOverrunConvictsTheOneThatMadeIt) {
  const Schedules guilty = {"reads_after:0", "reads_before:0", "writes_after:0", "writes_before:0",
                            "writes_input:0"};
  Schedules schedules = {"good:9"};
  for (size_t i = 0; i < guilty.size(); ++i)
    schedules = schedules + Schedules{guilty[i], "good:" + std::to_string(i)};
  Tune(schedules);
  for (const std::string& schedule : guilty)
    EXPECT_THAT(Stored(schedule), Once("crashed in check: signal 11")) << schedule;
  EXPECT_EQ(CountOf(Outcome::kMeasured), 6);
}

TEST_F(Isolation, A8_MemoryStaysFlatOverFiveThousandVariants) {
#ifdef HONE_SANITIZED
  GTEST_SKIP() << "sanitizers hold on to freed memory";
#endif
  Supervisor supervisor(options_);
  ListSpace space(Schedules{"fast:0"} + Numbered("good:", 5000));
  int64_t early = 0;
  int64_t late = 0;
  TuneOn(supervisor, space, database_, FaultyWorkload(), {.strategy = "exhaustive"},
         [&](const TuneResult& result) {
           late = ResidentPages(getpid()) + ResidentPages(ChildrenOf(getpid()).at(0));
           if (early == 0 && result.trials >= 500) early = late;
         });
  EXPECT_EQ(CountOf(Outcome::kMeasured), 5001);
  EXPECT_LT(late, early * 12 / 10);
}

TEST_F(Isolation, A8_AMemoryHogCostsOneTrial) {
  options_.memory_limit_bytes = 600 << 20;
  Tune({"good:0", "hog:0", "good:1"});
  EXPECT_THAT(Stored("hog:0"), Once("out_of_memory in check"));
  EXPECT_EQ(CountOf(Outcome::kMeasured), 2);
}

TEST_F(Isolation, A10_WhenEveryCandidateFailsTheChampionIsKeptAndTheJobSaysWhy) {
  Tune({"good:0"});
  const Exit exit = Child(TunerCommand({"one_off:0", "one_off:1"}), folder_.path()).Wait();
  EXPECT_EQ(exit.code, 2);
  EXPECT_THAT(exit.err, testing::ContainsRegex("index 500.*expected .*actual .*\nRepeat it with: hone tune "
                                               "k.hone N=1000 --target .* --seed 0 --schedule one_off:0"));
  EXPECT_EQ(Champion(), "good:0");
}

// The "good" kernel aborts if it ever runs while its process is compiling.
TEST_F(Isolation, B5_NothingCompilesWhileAKernelRuns) {
  Tune(Numbered("good:", 100));
  EXPECT_EQ(CountOf(Outcome::kMeasured), 100);
}

TEST_F(Isolation, B5_TunersOnOneDeviceTakeTurns) {
  folder_.Write("device/topology/id", "0");
  options_.lock_folders = {{folder_ / "device"}};
  std::atomic<bool> waited = false;
  options_.on_waiting = [&] { waited = true; };
  auto other_tuner = std::make_unique<DeviceLock>(options_.lock_folders, [] { return false; });
  ASSERT_TRUE(other_tuner->held());
  std::thread tuner([&] { Tune(Numbered("good:", 100)); });
  EXPECT_TRUE(Eventually([&] { return waited.load(); }));
  const auto stored = [&] {
    return Database(folder_ / "a.db", sql::Access::kRead).Trials(TestContext(FaultyWorkload())).size();
  };
  EXPECT_EQ(stored(), 0);

  // Whoever waits gets the device before the tuner has it a second time.
  other_tuner.reset();
  EXPECT_TRUE(Eventually([&] { return stored() > 0; }));
  other_tuner = std::make_unique<DeviceLock>(options_.lock_folders, [] { return true; });
  EXPECT_LT(stored(), 100);
  other_tuner.reset();
  tuner.join();
  EXPECT_EQ(stored(), 100);
}

TEST_F(Isolation, WaitingForAnotherTunerIsBookedAsSuchAndUsesUpNoDefaultLimit) {
  folder_.Write("device/topology/id", "0");
  options_.lock_folders = {{folder_ / "device"}};
  auto other_tuner = std::make_unique<DeviceLock>(options_.lock_folders, [] { return false; });
  const Deadline limit{.soft = Now() + 2, .pauses_for_others = true};
  options_.on_waiting = [&] {
    if (Now() > limit.soft) other_tuner.reset();
  };
  Supervisor supervisor(options_);
  ListSpace space(Numbered("good:", 2));
  const TuneResult result = TuneWorkload({.context = TestContext(FaultyWorkload()),
                                          .space = space,
                                          .options = {.strategy = "exhaustive"},
                                          .deadline = limit},
                                         supervisor, database_);
  EXPECT_EQ(result.trials, 2);
  EXPECT_GT(result.profile.wait_seconds, 1);
  EXPECT_LE(result.profile.wait_seconds + result.profile.check_seconds, result.seconds);
}

TEST_F(Isolation, B8_AKilledJobRepeatsNoStoredTrial) {
  const Schedules schedules = Numbered("good:", 300);
  {
    const Child killed(TunerCommand(schedules + Schedules{"hang:0"}), folder_.path());
    ASSERT_TRUE(Eventually([&] { return Trials().size() >= 20; }));
  }
  EXPECT_EQ(Child(TunerCommand(schedules), folder_.path()).Wait().code, 0);
  std::set<std::string> distinct;
  for (const Trial& trial : Trials()) distinct.insert(trial.candidate.schedule);
  EXPECT_EQ(distinct.size(), 300);
  EXPECT_EQ(Trials().size(), 300);
}

}  // namespace
}  // namespace hone
