#include "results/database.h"

#include <sys/wait.h>

#include <csignal>

#include "runtime/hardware.h"
#include "tests/fixtures/expect.h"
#include "tests/fixtures/scratch.h"
#include "tests/fixtures/spaces.h"

namespace hone {
namespace {

using sql::Access;

Trial Measured(const std::string& schedule, double time_ns) {
  return {{{{"knob", 3}}, schedule}, {.object_hash = "h", .time_ns = time_ns, .samples = 2}};
}
Champion Winner(const std::string& schedule, double time_ns) {
  return {{{}, schedule}, "h", time_ns, 2 * time_ns, {time_ns}};
}

// Runs `body` in a child process, which exits with 0 if it returns.
pid_t Fork(const std::function<void()>& body) {
  const pid_t child = fork();
  if (child == 0) _exit(ErrorOf(body) == "no error" ? 0 : 1);
  return child;
}

int StatusOf(pid_t child) {
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

class DatabaseTest : public testing::Test {
 protected:
  Scratch folder_;
  std::string path_ = folder_ / "a.db";
  Workload workload_ = ParseWorkload("matmul M=4 N=4 K=4");
  Context context_ = TestContext(workload_);
};

TEST_F(DatabaseTest, KeepsTrialsAndTheHistoryOfChampions) {
  const std::string hostile = "'); DROP TABLE trials; --";
  Database database(path_, Access::kWrite);
  database.Record(context_, std::vector{Measured("a", 5),
                                        Trial{{{}, hostile}, {Outcome::kCrashed, Phase::kCompile, hostile}}});
  database.Crown(context_, Winner("a", 5));
  database.Crown(context_, Winner("b", 9));

  Database reader(path_, Access::kRead);
  const std::vector<Trial> trials = reader.Trials(context_);
  ASSERT_EQ(trials.size(), 2);
  EXPECT_EQ(trials[0].candidate.point, (Point{{"knob", 3}}));
  EXPECT_EQ(trials[0].measurement.time_ns, 5);
  EXPECT_EQ(trials[1].measurement.phase, Phase::kCompile);
  EXPECT_EQ(trials[1].measurement.detail, hostile);
  EXPECT_EQ(reader.ChampionHistory(KeyOf(workload_, context_.target)).size(), 2);
  ASSERT_EQ(reader.Entries().size(), 1);
  EXPECT_EQ(reader.Entries()[0].champion.candidate.schedule, "b") << "the latest wins, not the lowest time";
}

TEST_F(DatabaseTest, C1_SixteenProcessesCreateOneFileAndLoseNoRow) {
  constexpr int kProcesses = 16;
  constexpr int kRows = 10;
  std::vector<pid_t> children(kProcesses);
  for (pid_t& child : children) {
    child = Fork([&] {
      Database database(path_, Access::kWrite);
      for (int row = 0; row < kRows; ++row) database.Record(context_, std::vector{Measured("s", 1)});
    });
  }
  for (const pid_t child : children) EXPECT_EQ(StatusOf(child), 0);
  EXPECT_EQ(Database(path_, Access::kRead).Trials(context_).size(), kProcesses * kRows);
  // Bytes 18 and 19 are 2 in a WAL file. It is never used, so never on a network file system.
  EXPECT_EQ(ReadFile(path_).substr(18, 2), "\1\1");
  EXPECT_THAT(folder_.Names(), testing::ElementsAre("a.db"));
}

TEST_F(DatabaseTest, AReaderRecoversFromAWriterKilledMidTransaction) {
  Database(path_, Access::kWrite).Crown(context_, Winner("a", 5));
  StatusOf(Fork([&] {
    sql::Connection connection(path_, Access::kWrite, 0);
    connection.Script(
        "PRAGMA cache_size = 1; BEGIN; DELETE FROM champions; INSERT INTO sources VALUES ('big', "
        "hex(zeroblob(500000)))");
    raise(SIGKILL);
  }));
  ASSERT_THAT(folder_.Names(), testing::Contains("a.db-journal"));
  EXPECT_EQ(Database(path_, Access::kRead).Entries().size(), 1);
}

TEST_F(DatabaseTest, C9_NanAndZeroTimesNeverBecomeChampions) {
  Database database(path_, Access::kWrite);
  database.Crown(context_, Winner("good", 5));
  for (const double time_ns : {double{NAN}, 0.0, -1.0, double{INFINITY}}) {
    EXPECT_THAT(ErrorOf([&] { database.Crown(context_, Winner("bad", time_ns)); }), HasSubstr("not a time"));
    EXPECT_THAT(ErrorOf([&] { database.Record(context_, std::vector{Measured("bad", time_ns)}); }),
                HasSubstr("CHECK constraint"));
  }
  // A row imported by another tool, with the table's checks switched off.
  sql::Connection(path_, Access::kWrite, 0)
      .Script(
          "PRAGMA ignore_check_constraints = ON; INSERT INTO champions VALUES (NULL, 1, 'bad', '{}', '', 0, "
          "NULL, '', 1e10, 0, 0, 0, 0)");
  EXPECT_EQ(database.CurrentChampion(context_).value_or(Champion()).candidate.schedule, "good");
  EXPECT_EQ(database.Entries()[0].champion.candidate.schedule, "good");
}

TEST_F(DatabaseTest, B3_CacheModesAreStoredAndNeverRankedTogether) {
  const Target cold = HostTarget("cpu,threads=1,cache=cold");
  const Context cold_context{workload_, cold, context_.compiler};
  Database database(path_, Access::kWrite);
  database.Record(context_, std::vector{Measured("warm", 1)});
  database.Crown(context_, Winner("warm", 1));
  EXPECT_FALSE(database.CurrentChampion(cold_context));
  EXPECT_TRUE(database.Trials(cold_context).empty());
  database.Crown(cold_context, Winner("cold", 9));
  EXPECT_EQ(database.CurrentChampion(context_).value_or(Champion()).candidate.schedule, "warm");
  EXPECT_THAT(database.Entries().at(1).target, HasSubstr("cache=cold"));
}

}  // namespace
}  // namespace hone
