// From shards to a published file and back.
#include <grp.h>
#include <sys/stat.h>

#include <csignal>
#include <random>
#include <thread>

#include "hone/hone.hpp"
#include "results/transfer.h"
#include "runtime/build_identity.h"
#include "runtime/hardware.h"
#include "runtime/miss_log.h"
#include "search_spaces/schedule_space.h"
#include "search_spaces/suite.h"
#include "tests/fixtures/commands.h"
#include "tuner/measure/clock.h"

namespace hone {
namespace {

using sql::Access;
using testing::Not;

constexpr const char* kWorkload = "matmul M=24 N=40 K=8";

class Nightly : public CommandTest {
 protected:
  std::string Dumped(const std::string& database) { return RunHone(folder_, "db dump --db " + database).out; }

  // Crowns a random schedule, and returns it.
  Json Crown(const std::string& database, double time_ns, std::string_view compiler = CompilerIdentity(),
             const std::string& text = kWorkload) {
    const Workload workload = ParseWorkload(text);
    const Target target = HostTarget("cpu");
    const Candidate candidate =
        Realize(*MakeSpace(workload.program, target), ChooseAtRandom(random_)).value_or(Candidate());
    Database(folder_ / database, Access::kWrite)
        .Crown({workload, target, compiler}, {.candidate = candidate, .time_ns = time_ns});
    return Json::parse(candidate.schedule);
  }

  Json LookUp(const std::string& options = "") {
    return Succeed(fmt::format("lookup {} {}", kWorkload, options));
  }

  std::mt19937_64 random_{1};
};

TEST_F(Nightly, C7_ShardsMergeToTheSameInAnyOrderOrTwice) {
  folder_.Write("a.suite", "transpose M=8,16,24 N=8\nmatmul M=8 N=8,16 K=4\n");
  size_t tuned = 0;
  for (const int shard : {0, 1, 2})
    tuned +=
        Succeed(fmt::format("tune a.suite --shard {0}/3 --trials 3 --db {0}.db", shard))["results"].size();
  EXPECT_EQ(tuned, 5);
  EXPECT_EQ(Succeed("db merge 0.db 2.db --db a.db")["missing_shards"][0]["shard"], 1);
  EXPECT_EQ(Succeed("db coverage a.suite --db a.db", 3)["complete"], false);
  EXPECT_TRUE(Succeed("db merge 1.db 0.db --db a.db")["missing_shards"].empty());
  Succeed("db merge 2.db 1.db 0.db --db b.db");
  EXPECT_EQ(Succeed("db coverage a.suite --db b.db")["hardware"][0]["exact"].size(), 5);
  const std::string merged = Dumped("a.db");
  EXPECT_EQ(Dumped("b.db"), merged);
  EXPECT_EQ(Query("SELECT count(*) FROM trials", "a.db"), Query("SELECT count(*) FROM trials", "0.db") +
                                                              Query("SELECT count(*) FROM trials", "1.db") +
                                                              Query("SELECT count(*) FROM trials", "2.db"));

  Crown("new.db", 5);
  std::string damaged = ReadFile(folder_ / "1.db");
  std::fill(damaged.end() - 20000, damaged.end(), 'x');
  folder_.Write("damaged.db", damaged);
  EXPECT_THAT(Refusal("db merge new.db damaged.db --db a.db"), HasSubstr("damaged.db is"));
  EXPECT_THAT(Refusal("db merge new.db 3.db --db a.db"), HasSubstr("3.db does not exist"));
  EXPECT_EQ(Dumped("a.db"), merged);
  EXPECT_THAT(Refusal("tune a.suite --shard 3/3"), HasSubstr("from 0 to N-1"));
}

TEST(Shards, DependOnlyOnTheSetOfWorkloadsAndEvenOutTheirCosts) {
  Suite suite = ExpandWorkloads({"matmul", "M=8,16,32,64,2048", "N=1024", "K=8,1024"});
  const auto ids = [&](int number) { return SuiteIdentity(ShardOf(suite, number, 2)); };
  const std::array before = {ids(0), ids(1)};
  std::ranges::reverse(suite);
  EXPECT_EQ((std::array{ids(0), ids(1)}), before);
  EXPECT_EQ(ShardOf(suite, 0, 2).size(), 1) << "the largest has a shard to itself";
  EXPECT_EQ(ShardOf(suite, 1, 2).size(), 9);
}

TEST_F(Nightly, ADumpLoadsToTheSameDump) {
  Succeed(fmt::format("tune {} --trials 4 --job \"a\xFF'b\" --shard 0/1", kWorkload));
  Succeed(fmt::format("db pin {} --reason 'two\nlines'", kWorkload));
  const std::string dump = Dumped("hone.db");
  std::string saved = "\xEF\xBB\xBF";
  for (const char c : dump) saved += c == '\n' ? "\r\n\r\n" : std::string(1, c);
  folder_.Write("dump.jsonl", saved);
  EXPECT_EQ(Succeed("db load dump.jsonl --db new.db")["entries"], 1);
  EXPECT_EQ(Dumped("new.db"), dump);
  EXPECT_EQ(Query("SELECT count(*) FROM neighbours", "new.db"), Query("SELECT count(*) FROM neighbours"));
  folder_.Write("cut.jsonl", dump.substr(0, dump.size() - 9));
  EXPECT_THAT(Refusal("db load cut.jsonl --db cut.db"),
              HasSubstr(fmt::format("cut.jsonl:{}:", std::ranges::count(dump, '\n'))));
  EXPECT_EQ(Dumped("cut.db"), "");
  EXPECT_THAT(Refusal("db dump -o new.db"), HasSubstr("would overwrite a database"));
}

TEST_F(Nightly, C9_AnImportedTimeOfZeroCrownsNothing) {
  Crown("hone.db", 12345);
  std::string dump = Dumped("hone.db");
  folder_.Write("zero.jsonl", dump.replace(dump.find("12345.0"), 7, "0"));
  EXPECT_THAT(Refusal("db load zero.jsonl --db new.db"), HasSubstr("CHECK constraint"));
}

TEST_F(Nightly, TheLatestChampionWinsAMergeAndMarksSurviveIt) {
  const Json first = Crown("hone.db", 5);
  const Json second = Crown("shard.db", 9);
  Succeed("db merge shard.db");
  EXPECT_EQ(LookUp()["schedule"], second);
  EXPECT_EQ(Succeed(fmt::format("db rollback {}", kWorkload))["schedule"], first);
  EXPECT_THAT(Refusal(fmt::format("db rollback {}", kWorkload)), HasSubstr("no earlier champion"));
  Succeed("db merge hone.db --db shard.db");
  EXPECT_EQ(LookUp("--db shard.db")["schedule"], first);

  Succeed(fmt::format("db pin {}", kWorkload));
  const Json third = Crown("shard.db", 1);
  Succeed("db merge shard.db");
  EXPECT_EQ(Succeed(fmt::format("tune {} --trials 9", kWorkload))["results"][0]["schedule"], first);
  EXPECT_EQ(LookUp()["pinned"], true);
  EXPECT_EQ(Succeed("db diff shard.db")["changes"][0]["before"]["schedule"], third);
  const std::string hardware = Succeed("db list")["entries"][0]["hardware_id"];
  Succeed(fmt::format("db ban {} --hardware {:.6}", kWorkload, hardware));
  EXPECT_EQ(LookUp()["schedule"], third);
  EXPECT_EQ(Succeed(fmt::format("db unban {}", kWorkload))["schedule"], first);
}

TEST_F(Nightly, TuningNeverCrownsABannedSchedule) {
  const std::string tune = fmt::format("tune {} --trials 12", kWorkload);
  const Json banned = Succeed(tune)["results"][0]["schedule"];
  Succeed(fmt::format("db ban {}", kWorkload));
  EXPECT_THAT(LookUp()["reason"], HasSubstr("banned"));
  EXPECT_NE(Succeed(tune)["results"][0]["schedule"], banned);
  EXPECT_EQ(LookUp()["match"], "exact");
}

TEST_F(Nightly, PruningKeepsTheChampionAndWhatRollbackNeeds) {
  Succeed(fmt::format("tune {} --trials 4", kWorkload));
  const Json earlier = Crown("hone.db", 5);
  Crown("hone.db", 4);
  EXPECT_THAT(Refusal("db prune --older-than 0.001"), HasSubstr("needs a unit"));
  EXPECT_EQ(Succeed("db prune")["trials"], 0);
  EXPECT_EQ(Succeed("db prune --older-than 1ms --keep 2")["champions"], 1);
  EXPECT_EQ(Query("SELECT count(*) FROM trials"), 0);
  EXPECT_EQ(Succeed(fmt::format("db rollback {}", kWorkload))["schedule"], earlier);
  Succeed("db prune --older-than 1ms --keep 0");
  EXPECT_EQ(LookUp()["schedule"], earlier);
}

TEST_F(Nightly, APublishedFileIsSmallPrivateCheckedAndNeverLosesAnEntry) {
  const std::string kernel = folder_.Write(
      "secret folder/k.hone", "# secret\nkernel k(x: f32[N]) -> (y: f32[N]) { y[i] = 2 * x[i] }");
  Succeed(fmt::format("tune '{}' N=64 --trials 3 --job secret", kernel));
  Succeed(fmt::format("db pin '{}' N=64 --reason secret", kernel));
  EXPECT_EQ(Succeed("db publish -o shipped.db")["entries"], 1);
  const std::string bytes = ReadFile(folder_ / "shipped.db");
  EXPECT_THAT(bytes, Not(HasSubstr("secret")));
  EXPECT_THAT(bytes, Not(HasSubstr(folder_.path().string())));
  EXPECT_EQ(Query("SELECT count(*) FROM trials", "shipped.db"), 0);
  EXPECT_EQ(Succeed(fmt::format("lookup '{}' N=64 --db shipped.db", kernel))["pinned"], true);
  EXPECT_EQ(Succeed(fmt::format("lookup '{}' N=65 --db shipped.db", kernel))["match"], "nearest");
  EXPECT_EQ(Succeed("db verify --db shipped.db")["published"], true);

  Crown("other.db", 5);
  EXPECT_THAT(Refusal("db publish --db other.db -o shipped.db"), HasSubstr("would lack"));
  EXPECT_THAT(Refusal("db publish --db other.db -o hone.db --force"),
              HasSubstr("replaces only a published file"));
  EXPECT_THAT(Refusal(fmt::format("tune {} --db shipped.db", kWorkload)), HasSubstr("shipped.db"));
  EXPECT_EQ(ReadFile(folder_ / "shipped.db"), bytes);
  std::string changed = bytes;
  ++changed[changed.find("k.hone")];
  folder_.Write("changed.db", changed);
  EXPECT_THAT(Refusal("db verify --db changed.db"), HasSubstr("changed since it was published"));
  Succeed("db publish --db other.db -o shipped.db --force");
  EXPECT_THAT(folder_.Names(),
              testing::ElementsAre("changed.db", "hone.db", "other.db", "secret folder", "shipped.db"));
}

TEST_F(Nightly, PublishingLosesNoPinOrBanThatWasNotUndone) {
  const Json first = Crown("hone.db", 5);
  Crown("hone.db", 4);
  Succeed("db merge hone.db --db other.db");
  const std::string elsewhere = "transpose M=8 N=8 --schedule " + QuoteWord(first.dump());
  const std::vector<std::pair<std::string, std::string>> marks = {
      {"pin", kWorkload}, {"ban", kWorkload}, {"ban", elsewhere}};
  for (const auto& [kind, entry] : marks) {
    Succeed(fmt::format("db {} {}", kind, entry));
    Succeed("db publish -o shipped.db");
    EXPECT_THAT(Refusal("db publish --db other.db -o shipped.db"), HasSubstr("has a " + kind));
    Succeed(fmt::format("db un{} {}", kind, entry));
    Succeed("db publish -o shipped.db");
  }
  Succeed("db publish --db other.db -o shipped.db");
}

TEST_F(Nightly, C2_AShippedFileNeedsNoWriteAccessNoHomeAndNoRoot) {
  Crown("hone.db", 5);
  const Scratch shipped;
  Succeed("db publish -o " + shipped / "shipped.db");
  chmod(shipped.path().c_str(), 0555);
  unsetenv("HOME");
  const Exit exit =
      Child(HoneCommand(fmt::format("lookup {} --db shipped.db", kWorkload)), shipped.path(), [] {
        constexpr int kNobody = 65534;
        if (getuid() == 0 && (setgroups(0, nullptr) != 0 || setgid(kNobody) != 0 || setuid(kNobody) != 0))
          _exit(125);
      }).Wait();
  EXPECT_THAT(exit.out, HasSubstr("exact")) << exit.err;
  EXPECT_THAT(shipped.Names(), testing::ElementsAre("shipped.db"));
}

TEST_F(Nightly, C4_ANewBuildUsesOldWinnersAndRevalidatesThemWithNoSearch) {
  const Json old = Crown("hone.db", 1e9, "an older build");
  EXPECT_EQ(LookUp()["match"], "stale");
  EXPECT_EQ(LookUp()["schedule"], old);
  const Json result = Succeed("tune --revalidate")["results"].at(0);
  EXPECT_EQ(result["trials"], 0);
  EXPECT_EQ(LookUp()["match"], "exact");
  EXPECT_LT(LookUp()["best_ns"], 1e6);
  EXPECT_EQ(Query("SELECT count(*) FROM trials"), 0);
  EXPECT_TRUE(Succeed("tune --revalidate")["results"].empty());
}

TEST_F(Nightly, AUsersDatabaseLiesOverAShippedOne) {
  const Json shipped = Crown("all.db", 5);
  Succeed("db publish --db all.db -o shipped.db");
  Crown("hone.db", 5, CompilerIdentity(), "matmul M=25 N=40 K=8");
  EXPECT_THAT(LookUp()["reason"], HasSubstr("which has M=25"));
  EXPECT_EQ(LookUp("--base shipped.db")["schedule"], shipped) << "the better match counts first";
  EXPECT_THAT(LookUp("--db shipped.db --target cpu,cache=cold")["reason"],
              HasSubstr("timing wall-median-warm"));
  EXPECT_EQ(LookUp("--db shipped.db --target emulator")["match"], "default");
  const Json own = Crown("hone.db", 9);
  EXPECT_EQ(LookUp("--base shipped.db")["schedule"], own);

  Succeed(fmt::format("db ban {} --db bans.db --base shipped.db", kWorkload));
  Library library(folder_ / "bans.db");
  library.AddBase(folder_ / "shipped.db");
  EXPECT_EQ(Json::parse(library.Compile(kWorkload).Describe())["match"], "default");
}

TEST_F(Nightly, TheMissLogIsASuiteWeightedByRuns) {
  const std::string kernel =
      folder_.Write("my kernels/k.hone", "kernel k(x: f32[N]) -> (y: f32[N]) { y[i] = 2 * x[i] }");
  Crown("hone.db", 5);
  Library library(folder_ / "hone.db");
  library.LogMisses(folder_.Write("logs/misses.suite", "transpose M=2 N=2"));
  std::array<float, 8> x{};
  std::array<float, 8> y{};
  library.Compile(kWorkload);
  for (int round = 0; round < 2; ++round) {
    const CompiledKernel missed = library.Compile(QuoteWord(kernel) + " N=8");
    for (int run = 0; run < 10; ++run) missed(x.data(), y.data());
  }
  EXPECT_EQ(std::ranges::count(ReadFile(folder_ / "logs/misses.suite"), '\n'), 2);
  EXPECT_EQ(ReadSuites({folder_ / "logs/misses.suite"}).at(1).weight, 22);
  Succeed("tune logs/misses.suite --trials 2");
  EXPECT_EQ(Json::parse(library.Compile(QuoteWord(kernel) + " N=8").Describe())["match"], "exact");
  EXPECT_THAT(ErrorOf([&] { library.LogMisses(folder_ / "none/a.suite"); }),
              HasSubstr("cannot write the miss log"));
}

TEST_F(Nightly, TheMissLogReadsBackAsTheSameWorkloads) {
  const std::string lerp = QuoteWord(folder_.Write(
      "it's #1.hone", "kernel k<weight = 0.5>(x: f32[N]) -> (y: f32[N]) { y[i] = weight * x[i] }"));
  folder_.Write("k.c", "");
  const std::string problem = QuoteWord(folder_.Write("p.json", R"({
    "ConfigurationSpace": {"TuningParameters": [{"Name": "T", "Type": "string", "Values": ["int"]},
                                                {"Name": "weight", "Type": "int", "Values": [1, 2]}]},
    "KernelSpecification": {"Language": "C", "KernelName": "k", "KernelFile": "k.c"}})"));
  const std::string log = OpenMissLog(folder_.Write("logs/misses.suite", ""));
  std::vector<std::pair<std::string, double>> missed;
  for (const std::string& text :
       {lerp + " N=8", lerp + " N=8 weight=-0.25", problem + " 'T=unsigned int'", problem + " weight=2",
        problem + " 'T=pair<int, 100>'", problem + R"( "T=c == '#'")"}) {
    const Workload workload = ParseWorkload(text);
    Miss(log, workload.spec).CountRun();
    missed.emplace_back(workload.id, 2);
  }
  Miss(log, ParseWorkload(QuoteWord(folder_.Write("two\nlines.json", ReadFile(folder_ / "p.json")))).spec)
      .CountRun();
  std::vector<std::pair<std::string, double>> logged;
  for (const SuiteEntry& entry : ReadSuites({log})) logged.emplace_back(entry.workload.id, entry.weight);
  EXPECT_EQ(logged, missed);

  ASSERT_EQ(mkfifo((folder_ / "pipe.suite").c_str(), 0600), 0);
  EXPECT_THAT(ErrorOf([&] { OpenMissLog(folder_ / "pipe.suite"); }), HasSubstr("is a pipe"));
  Crown("database.suite", 5);
  EXPECT_THAT(ErrorOf([&] { OpenMissLog(folder_ / "database.suite"); }), HasSubstr("a database"));
}

// Each format's file was written by `hone tune` on matmul M=8 N=8,16 K=4 and a kernel of the user's.
TEST_F(Nightly, AFileOfEachFormatOpensWhole) {
  Crown("new.db", 1);
  for (int format = 1; format <= Query("PRAGMA user_version", "new.db"); ++format) {
    const std::string bytes =
        ReadFile(fmt::format("{}/tests/results/formats/{}.db", HONE_SOURCE_FOLDER, format));
    folder_.Write("hone.db", bytes);
    ASSERT_EQ(Query("PRAGMA user_version"), format);
    const int64_t trials = Query("SELECT count(*) FROM trials");
    const std::string dump = Dumped("hone.db");
    EXPECT_EQ(Succeed("db list")["entries"].size(), 3);
    EXPECT_THAT(Succeed("lookup matmul M=8 N=8 K=4")["match"],
                testing::AnyOf("exact", "stale", "compatible"));
    EXPECT_EQ(ReadFile(folder_ / "hone.db"), bytes) << "reading changes nothing";
    Succeed("db prune --older-than 9999d");
    EXPECT_EQ(Query("PRAGMA user_version"), Query("PRAGMA user_version", "new.db"));
    EXPECT_EQ(Query("SELECT count(*) FROM trials"), trials);
    EXPECT_EQ(Query("SELECT count(DISTINCT family) FROM workloads"), 2);
    EXPECT_EQ(Query("SELECT count(DISTINCT workload) FROM neighbours"), 3);
    EXPECT_EQ(Dumped("hone.db"), dump);
  }
}

TEST_F(Nightly, TwoHundredKillsLeaveValidFilesAndLoseNoCommittedTrial) {
  const Workload workload = ParseWorkload(kWorkload);
  const Target target = HostTarget("cpu");
  Database shard(folder_ / "shard.db", Access::kWrite);
  const auto grow_shard = [&] {
    shard.Record({workload, target, "a shard's build"},
                 std::vector(40, Trial{{{}, std::string(300, 's')}, {.time_ns = 1}}));
  };
  Crown("hone.db", 1e9);
  const std::array<std::string, 3> commands = {"tune matmul M=16 N=32 K=16 --trials 8", "db merge shard.db",
                                               "db publish -o shipped.db"};
  std::array<double, 3> seconds{};
  int64_t trials = 0;
  for (int round = 0, kills = 0; kills < 200 && !HasFailure(); ++round) {
    const int which = round % 3;
    if (which == 1) grow_shard();
    const int64_t unmerged =
        Query("SELECT count(*) FROM trials", "shard.db") -
        Query("SELECT count(*) FROM trials WHERE length(schedule) = 300 AND time_ns = 1");
    const double start = Now();
    Child child(HoneCommand(commands[which]), folder_.path());
    // Now and then one runs to its end, which says how long it takes.
    const bool killed = round % 60 >= 3;
    if (killed) {
      std::this_thread::sleep_for(
          std::chrono::duration<double>(seconds[which] * static_cast<double>(random_() % 1000) / 1000));
      kill(child.pid(), SIGKILL);
    }
    const int code = child.Wait().code;
    ASSERT_THAT(code, testing::AnyOf(0, 128 + SIGKILL)) << commands[which];
    if (!killed) seconds[which] = Now() - start;
    kills += code != 0 ? 1 : 0;

    for (const char* name : {"hone.db", "shipped.db"}) {
      if (round < 2 && name[0] == 's') continue;
      Database database(folder_ / name, Access::kRead);
      Verify(database);
      EXPECT_FALSE(database.Entries().empty());
    }
    const int64_t added = Query("SELECT count(*) FROM trials") - trials;
    EXPECT_TRUE(which == 0 ? added >= 0 : (added == 0 || (which == 1 && added == unmerged)))
        << commands[which] << " added " << added;
    trials += added;
  }
}

}  // namespace
}  // namespace hone
