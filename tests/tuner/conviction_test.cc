// A schedule that has been found wrong is never served, whatever is done to the database.
#include <random>

#include "results/database.h"
#include "runtime/build_identity.h"
#include "runtime/hardware.h"
#include "search_spaces/schedule_space.h"
#include "search_spaces/text.h"
#include "tests/fixtures/commands.h"

namespace hone {
namespace {

using sql::Access;

constexpr const char* kWorkload = "matmul M=24 N=40 K=8";

class Conviction : public CommandTest {
 protected:
  Candidate Draw() {
    return Realize(*MakeSpace(workload_.program, target_), ChooseAtRandom(random_)).value_or(Candidate());
  }

  // Each build makes other code of a schedule.
  static std::string CodeOf(const Candidate& candidate, std::string_view compiler) {
    return Hash(candidate.schedule + std::string(compiler));
  }

  void Crown(const Candidate& candidate, const std::string& database = "hone.db",
             std::string_view compiler = CompilerIdentity()) {
    Database(folder_ / database, Access::kWrite)
        .Crown({workload_, target_, compiler}, {candidate, CodeOf(candidate, compiler), /*time_ns=*/5});
  }

  void Try(const Candidate& candidate, Outcome outcome, const std::string& database = "hone.db",
           std::string_view compiler = CompilerIdentity()) {
    const Measurement measurement{outcome, outcome == Outcome::kMeasured ? Phase::kNone : Phase::kCheck,
                                  "secret", outcome == Outcome::kCrashed ? "" : CodeOf(candidate, compiler),
                                  5};
    Database(folder_ / database, Access::kWrite)
        .Record({workload_, target_, compiler}, std::vector{Trial{candidate, measurement, "secret"}});
  }

  Json Do(const std::string& command, const std::string& options = "") {
    return Succeed(fmt::format("{} {} {}", command, kWorkload, options));
  }
  bool Serves(const Candidate& candidate, const std::string& options = "") {
    return Do("lookup", options)["schedule"] == Json::parse(candidate.schedule);
  }

  Workload workload_ = ParseWorkload(kWorkload);
  Target target_ = HostTarget("cpu");
  std::mt19937_64 random_{1};
  Candidate right_ = Draw();
  Candidate wrong_ = Draw();
};

TEST_F(Conviction, NoPinRollbackOrUnbanBringsItBack) {
  Crown(right_);
  Crown(wrong_);
  Do("db pin");
  Try(wrong_, Outcome::kTimedOut);
  EXPECT_TRUE(Serves(wrong_)) << "a timeout may be the machine's fault";
  Try(wrong_, Outcome::kWrong);
  EXPECT_TRUE(Serves(right_));
  const std::string schedule = "--schedule " + QuoteWord(wrong_.schedule);
  EXPECT_THAT(Refusal(fmt::format("db pin {} {}", kWorkload, schedule)), HasSubstr("found wrong"));
  EXPECT_THAT(Refusal(fmt::format("db rollback {}", kWorkload)), HasSubstr("no earlier champion"));
  Do("db ban", schedule);
  Do("db unban");
  EXPECT_TRUE(Serves(right_));
  Crown(Draw());
  EXPECT_EQ(Do("db rollback")["schedule"], Json::parse(right_.schedule));
}

TEST_F(Conviction, ItIsNeitherBorrowedNorExported) {
  Crown(wrong_);
  Try(wrong_, Outcome::kCrashed);
  EXPECT_THAT(Do("lookup")["reason"], HasSubstr("found wrong"));
  EXPECT_EQ(Do("lookup", "--target cpu,cache=cold")["match"], "default");
  EXPECT_EQ(Succeed("lookup matmul M=25 N=40 K=8")["match"], "default");
  EXPECT_EQ(Do("export", "-o out")["kernels"][0]["match"], "default");
  Succeed(fmt::format("db coverage {}", kWorkload), 3);
}

TEST_F(Conviction, ItHoldsForTheSameCodeOnAnotherTarget) {
  Crown(wrong_);
  target_ = HostTarget("cpu,cache=cold");
  Try(wrong_, Outcome::kWrong);
  EXPECT_EQ(Do("lookup")["match"], "default");
}

TEST_F(Conviction, ItOutlivesPruningAndALaterConfirmationByAShardThatNeverKnewOfIt) {
  Crown(right_);
  Crown(wrong_);
  Try(wrong_, Outcome::kWrong);
  Succeed("db prune --older-than 1ms --keep 1");
  Try(wrong_, Outcome::kMeasured, "shard.db");
  Crown(wrong_, "shard.db");
  EXPECT_TRUE(Serves(right_, "--db shard.db --base hone.db"));
  Succeed("db merge shard.db");
  EXPECT_TRUE(Serves(right_));
  Do("db pin", "--db top.db --base hone.db");
  EXPECT_TRUE(Serves(right_, "--db top.db")) << "it is copied from a base with the champions";
}

TEST_F(Conviction, PublishingCarriesItWithoutItsReasonAndNeverLosesIt) {
  Crown(wrong_);
  Crown(wrong_, "unaware.db");
  Succeed("db publish -o shipped.db");
  Try(wrong_, Outcome::kWrong);
  EXPECT_EQ(Succeed("db publish -o shipped.db")["entries"], 0);
  EXPECT_THAT(ReadFile(folder_ / "shipped.db"), testing::Not(HasSubstr("secret")));
  EXPECT_FALSE(Serves(wrong_, "--db unaware.db --base shipped.db"));
  Succeed("db publish --db unaware.db -o shipped.db --force");
  EXPECT_FALSE(Serves(wrong_, "--db shipped.db"));

  Succeed("db merge shipped.db hone.db --db a.db");
  Succeed("db merge hone.db shipped.db --db b.db");
  EXPECT_EQ(RunHone(folder_, "db dump --db a.db").out, RunHone(folder_, "db dump --db b.db").out);
}

TEST_F(Conviction, OnlyAFreshTrialAndAConfirmationAcquit) {
  Crown(wrong_);
  Try(wrong_, Outcome::kWrong);
  Crown(wrong_);
  EXPECT_FALSE(Serves(wrong_));
  Try(wrong_, Outcome::kMeasured);
  EXPECT_FALSE(Serves(wrong_));
  Crown(wrong_);
  Succeed("db prune --older-than 1ms");
  Succeed("db publish -o shipped.db");
  EXPECT_TRUE(Serves(wrong_, "--db shipped.db"));
  Try(wrong_, Outcome::kWrong);
  EXPECT_FALSE(Serves(wrong_));
}

TEST_F(Conviction, AnotherBuildMustConfirmItAgain) {
  Crown(wrong_, "hone.db", "an older build");
  Try(wrong_, Outcome::kWrong, "hone.db", "an older build");
  EXPECT_FALSE(Serves(wrong_));
  Crown(wrong_);
  EXPECT_TRUE(Serves(wrong_));

  Try(wrong_, Outcome::kWrong);
  Crown(wrong_, "hone.db", "a newer build");
  EXPECT_FALSE(Serves(wrong_)) << "this build would still compile it to wrong code";
}

TEST_F(Conviction, AWrongDefaultIsAnErrorAndNotAFallback) {
  const Candidate by_default{{}, DefaultSchedule(workload_, target_)};
  Crown(by_default);
  Try(by_default, Outcome::kWrong);
  EXPECT_THAT(Refusal(fmt::format("lookup {}", kWorkload)), HasSubstr("was found wrong"));
  Crown(right_);
  EXPECT_TRUE(Serves(right_));
}

TEST_F(Conviction, RulingsAreFoundWithoutReadingTheOtherTrials) {
  Database database(folder_ / "hone.db", Access::kWrite);
  std::string plan;
  database.connection().Query(
      fmt::format("EXPLAIN QUERY PLAN SELECT * FROM trials WHERE context = 1 AND {}", kIsRuling), {},
      [&](const sql::Row& row) { plan += row.Text(3); });
  EXPECT_THAT(plan, HasSubstr("INDEX rulings"));
}

}  // namespace
}  // namespace hone
