// Reading a database that another process holds, has left half written, or has switched to WAL.
#include "results/snapshot.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sys/stat.h>

#include <filesystem>

#include "results/transfer.h"
#include "runtime/build_identity.h"
#include "runtime/hardware.h"
#include "runtime/selection.h"
#include "search_spaces/schedule_space.h"
#include "tests/fixtures/commands.h"

namespace hone {
namespace {

namespace fs = std::filesystem;
using sql::Access;

constexpr const char* kWorkload = "transpose M=8 N=8";
// With a cache of one page, it changes most of the file long before it commits.
constexpr const char* kSpill =
    "PRAGMA cache_size = 1; BEGIN; DELETE FROM champions; UPDATE jobs SET spent_seconds = 2; "
    "INSERT INTO sources VALUES ('big', hex(zeroblob(200000)))";

class Snapshot : public CommandTest {
 protected:
  Snapshot() {
    Database database(path_, Access::kWrite);
    database.Crown({workload_, target_, CompilerIdentity()},
                   {.candidate = {{}, DefaultSchedule(workload_, target_)}, .time_ns = 1});
    AddJobs(database, "first");
  }

  static void AddJobs(Database& database, const std::string& name) {
    database.connection().Transaction(Access::kWrite, [&] {
      for (int i = 0; i < 2000; ++i) database.SaveJob({fmt::format("{} {:040}", name, i), 1});
    });
  }

  std::string Contents() {
    Database database(path_, Access::kRead);
    Verify(database);
    return Checksum(database);
  }

  Selection Served() { return SelectFromFiles({&path_, 1}, workload_, target_); }

  // Copies the file, and its log of this kind, to a folder that the reader cannot write to.
  void Ship(const std::string& ending) {
    for (const std::string& end : {std::string(), ending}) {
      fs::copy_file(path_ + end, shipped_ / ("hone.db" + end));
      chmod((shipped_ / ("hone.db" + end)).c_str(), 0444);
    }
    chmod(shipped_.path().c_str(), 0555);
  }

  Exit RunOnShipped(const std::string& arguments) {
    const auto give_up_root = [] {
      constexpr int kNobody = 65534;
      if (getuid() == 0 && (setgroups(0, nullptr) != 0 || setgid(kNobody) != 0 || setuid(kNobody) != 0))
        _exit(125);
    };
    return Child(HoneCommand(arguments), shipped_.path(), give_up_root).Wait();
  }

  void TearDown() override { chmod(shipped_.path().c_str(), 0755); }

  Scratch shipped_;
  std::string path_ = folder_ / "hone.db";
  Workload workload_ = ParseWorkload(kWorkload);
  Target target_ = HostTarget("cpu");
};

TEST_F(Snapshot, AReaderSeesTheLastCommitWhileAWriterHoldsTheFile) {
  const std::string committed = Contents();
  for (const std::string& holding : {std::string("BEGIN EXCLUSIVE"), std::string(kSpill),
                                     std::string("PRAGMA synchronous = OFF; ") + kSpill}) {
    sql::Connection writer(path_, Access::kWrite, 0);
    writer.Script(holding);
    EXPECT_THAT(Database(path_, Access::kRead).connection().obstacle(), HasSubstr("locked"));
    EXPECT_EQ(Contents(), committed) << holding;
    EXPECT_EQ(Served().match, Match::kExact);
    EXPECT_EQ(Succeed(fmt::format("lookup {}", kWorkload))["match"], "exact");
  }
}

TEST_F(Snapshot, ALockThatIsTakenAfterOpeningIsWorkedAroundToo) {
  Database reader(path_, Access::kRead);
  sql::Connection writer(path_, Access::kWrite, 0);
  writer.Script(kSpill);
  EXPECT_EQ(Select({&reader, 1}, workload_, target_).match, Match::kExact);
}

TEST_F(Snapshot, ALockedFileThatIsTooLargeToCopyGivesTheDefaultSchedule) {
  sql::Connection writer(path_, Access::kWrite, 0);
  writer.Script("BEGIN EXCLUSIVE");
  fs::resize_file(path_, 2 * sql::kMaxSnapshotBytes);
  const Selection selection = Served();
  EXPECT_EQ(selection.match, Match::kDefault);
  EXPECT_THAT(selection.reason, HasSubstr("locked by another process"));
}

TEST_F(Snapshot, ADumpThatNobodyReadsHoldsUpNoWriter) {
  ASSERT_EQ(mkfifo((folder_ / "pager").c_str(), 0600), 0);
  const FileDescriptor pager(open((folder_ / "pager").c_str(), O_RDWR | O_CLOEXEC));
  const Child dump(HoneCommand("db dump"), folder_.path(), [&] { dup2(pager.get(), STDOUT_FILENO); });
  pollfd started{pager.get(), POLLIN, 0};
  ASSERT_EQ(poll(&started, 1, 60'000), 1);
  EXPECT_EQ(ErrorOf([&] { sql::Connection(path_, Access::kWrite, 0).Script("DELETE FROM jobs"); }),
            "no error");
  EXPECT_TRUE(IsRunning(dump.pid()));
}

TEST_F(Snapshot, AFileInWalModeIsReadWithItsLogEvenFromAReadOnlyFolder) {
  Database writer(path_, Access::kWrite);
  writer.connection().Script("PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0");
  AddJobs(writer, "second");
  writer.connection().Script(kSpill);
  Succeed("db verify");
  const std::string dump = RunHone(folder_, "db dump").out;
  EXPECT_THAT(dump, HasSubstr("second"));
  EXPECT_EQ(Served().match, Match::kExact);

  Ship("-wal");
  EXPECT_TRUE(RunOnShipped("db dump").out == dump);
  EXPECT_THAT(RunOnShipped(fmt::format("lookup {}", kWorkload)).out, HasSubstr("exact"));
  EXPECT_THAT(shipped_.Names(), testing::ElementsAre("hone.db", "hone.db-wal"));
}

TEST_F(Snapshot, AJournalThatCannotBeUndoneIsReadAroundAndNamed) {
  const std::string dump = RunHone(folder_, "db dump").out;
  sql::Connection writer(path_, Access::kWrite, 0);
  writer.Script(kSpill);
  Ship("-journal");
  EXPECT_TRUE(RunOnShipped("db dump").out == dump);
  const Exit verified = RunOnShipped("db verify");
  EXPECT_EQ(verified.code, 0);
  EXPECT_THAT(verified.err, HasSubstr("hone.db-journal"));

  chmod((shipped_ / "hone.db-journal").c_str(), 0);
  const Exit blind = RunOnShipped("db verify");
  EXPECT_EQ(blind.code, 2);
  EXPECT_THAT(blind.err, HasSubstr("half done in the journal"));
}

}  // namespace
}  // namespace hone
