// The faults of checking and isolation, for a user's C kernel.
#include <sys/stat.h>

#include <csignal>

#include "hone/hone.hpp"
#include "results/database.h"
#include "tests/fixtures/problems.h"

namespace hone {
namespace {

using testing::StartsWith;

class OwnFaults : public ProblemTest {
 protected:
  // y = 2 x, slowly for V = 0. `fault` may change `count`, and `after` follows the loop.
  void WriteDoubling(const std::string& values, const std::string& fault, const std::string& after = "",
                     const Json& more = Json::object()) {
    Write(fmt::format(R"(
        #include <stdlib.h>
        #include <string.h>
        void kernel(float* y, float* x) {{
          int count = 1000;
          for (volatile int i = 0; i < (V == 0 ? 20000 : V); ++i) {{}}
          {}
          for (int i = 0; i < count; ++i) y[i] = 2 * x[i];
          {}
        }})",
                      fault, after),
          values,
          {Vector("y", 1000, "WriteOnly"),
           Vector("x", 1000, "ReadOnly", {{"FillType", "Generator"}, {"DataSource", "i + 1"}})},
          more);
  }

  Child StartEndlessJob() {
    WriteDoubling("[0, 1]", "if (V == 1) { system(\"touch hung\"); for (volatile int on = 1; on;) {} }");
    return {HoneCommand("tune p.json --timeout 100s"), folder_.path()};
  }
  bool Hangs() {
    return Eventually([&] { return std::filesystem::exists(folder_ / "hung"); });
  }
};

TEST_F(OwnFaults, A1_A2_FasterWrongCandidatesLoseWithTheReason) {
  for (const Json& reference : {Json::object(), Reference("y", "2 * i + 2")}) {
    WriteDoubling("range(7)", "if (V == 3) return; if (V == 4 || V == 6) count = 992;",
                  "if (V == 1) y[17] *= 1.05f; if (V == 2) memset(y, 255, 4000);", reference);
    EXPECT_EQ(Tune()["schedule"]["V"], 5);
    auto fates = Fates();
    EXPECT_THAT(fates[1], StartsWith("wrong in check: y[17]: expected 36 within"));
    EXPECT_THAT(fates[2], HasSubstr("nan"));
    EXPECT_THAT(fates[3], StartsWith("wrong in check: y[0]"));
    for (const int skips : {4, 6}) EXPECT_THAT(fates[skips], StartsWith("wrong in check: y[992]"));
  }
}

TEST_F(OwnFaults, A3_AReorderedSumPassesAndOneThatDropsATileFails) {
  // Uniform values, and then Kernel Tuner's, which cancel.
  for (const Json& dialect : {Json::object(), Json{{"ProblemSize", {1}}}}) {
    Write(R"(void kernel(float* total, const float* x) {
               enum { kLanes = V == 0 ? 1 : V == 1 ? 16 : 1024 };
               float sums[kLanes] = {0}, sum = 0;
               for (int i = V == 3 ? 1024 : 0; i < 1 << 20; i += kLanes) for (int j = 0; j < kLanes; ++j) sums[j] += x[i + j];
               for (int j = 0; j < kLanes; ++j) sum += sums[j];
               *total = sum;
             })",
          "range(4)", {Vector("total", 1, "WriteOnly"), Vector("x", 1 << 20, "ReadOnly")}, dialect);
    Tune();
    EXPECT_THAT(Fates(),
                testing::ElementsAre(testing::Pair(0, "measured"), testing::Pair(1, "measured"),
                                     testing::Pair(2, "measured"), testing::Pair(3, StartsWith("wrong"))));
  }
}

TEST_F(OwnFaults, A4_A7_CrashesAndOverrunsCostOneTrialEach) {
  WriteDoubling("range(20)",
                "\n#if V == 3\n#pragma clang __debug llvm_fatal_error\n#elif V == 4\n#error no\n#endif\n",
                "if (V == 7) *(volatile int*)8 = 0; if (V == 9) y[1000] = 0; if (V == 11) (void)((volatile "
                "float*)x)[-1];"
                "if (V == 13) x[0] = 1; if (V == 15) exit(0);");
  EXPECT_EQ(Tune()["failed"], 7);
  auto fates = Fates();
  EXPECT_THAT(fates[3], StartsWith("crashed in compile: signal 6"));
  EXPECT_THAT(fates[4], testing::ContainsRegex("rejected in compile: .*k:[0-9]+:2: error: no"));
  for (const int guilty : {7, 9, 11, 13})
    EXPECT_THAT(fates[guilty], StartsWith("crashed in check: signal 11")) << guilty;
  EXPECT_THAT(fates[15], StartsWith("crashed in check: exit code 0"));
}

TEST_F(OwnFaults, A5_EndlessKernelsAndCompilesTimeOut) {
  ASSERT_EQ(mkfifo((folder_ / "silent").c_str(), 0600), 0);
  WriteDoubling("range(4)",
                "\n#if V == 1\n#include \"silent\"\n#endif\nfor (volatile int on = V == 2; on;) {}");
  EXPECT_EQ(Tune("--timeout 2s")["schedule"]["V"], 3);
  auto fates = Fates();
  EXPECT_THAT(fates[1], StartsWith("timed_out in compile"));
  EXPECT_THAT(fates[2], StartsWith("timed_out in check"));
  WriteDoubling("[0]", "for (volatile int on = 1; on;) {}");
  EXPECT_THAT(Refusal("tune p.json --timeout 200ms"),
              HasSubstr("with the default configuration: still running"));
}

TEST_F(OwnFaults, A5_ASignalEndsTheJobAndKeepsItsResults) {
  Child job = StartEndlessJob();
  ASSERT_TRUE(Hangs());
  kill(job.pid(), SIGTERM);
  EXPECT_EQ(job.Wait().code, 3);
  EXPECT_THAT(Fates(), testing::ElementsAre(testing::Pair(0, "measured")));
}

TEST_F(OwnFaults, A5_ASlowKernelIsCrownedWhenEveryProcessOfTheJobIsSignalledTwice) {
  Write(R"(#include <stdlib.h>
           #include <unistd.h>
           void kernel(float* y) {
             if (V == 1) { system("touch hung"); pause(); }
             usleep(150000);
             *y = 1;
           })",
        "[0, 1]", {Vector("y", 1, "WriteOnly")}, Reference("y", "1"));
  Child job(HoneCommand("tune p.json"), folder_.path(), [] { setsid(); });
  ASSERT_TRUE(Hangs());
  kill(-job.pid(), SIGTERM);
  usleep(300'000);
  kill(-job.pid(), SIGTERM);
  EXPECT_EQ(job.Wait().code, 3);
  EXPECT_EQ(Query("SELECT count(*) FROM champions"), 1);
}

TEST_F(OwnFaults, AnExhaustiveSearchThatIsCutShortSaysSo) {
  WriteDoubling("range(8)", "");
  EXPECT_THAT(RunHone(folder_, "tune p.json --strategy exhaustive --trials 2").out,
              HasSubstr("2 of 8 (25%)"));
  EXPECT_EQ(Succeed("tune p.json --strategy exhaustive --trials 1")["results"][0]["coverage"],
            (Json{{"tried", 3}, {"size", 8}, {"exact", true}, {"complete", false}}));
}

TEST_F(OwnFaults, A6_NoWorkerOutlivesItsSupervisor) {
  const Child job = StartEndlessJob();
  ASSERT_TRUE(Hangs());
  const pid_t worker = ChildrenOf(job.pid()).at(0);
  const std::vector<pid_t> candidates = ChildrenOf(worker);
  ASSERT_FALSE(candidates.empty());
  kill(job.pid(), SIGKILL);
  EXPECT_TRUE(
      Eventually([&] { return !IsRunning(worker) && std::ranges::none_of(candidates, IsRunning); }, 2));
}

TEST_F(OwnFaults, A8_MemoryStaysFlatOverFiveThousandVariants) {
#ifdef HONE_SANITIZED
  GTEST_SKIP() << "sanitizers hold on to freed memory";
#endif
  Write("void kernel(int* y) { volatile int own = V; *y = own - V + 1; }", "range(6000)",
        {Vector("y", 1, "WriteOnly", {{"Type", "int32"}})});
  const Database created(folder_ / "hone.db", sql::Access::kWrite);
  const Child job(HoneCommand("tune p.json --strategy exhaustive --trials 6000"), folder_.path());
  const auto pages_after = [&](int trials) {
    EXPECT_TRUE(Eventually([&] { return Query("SELECT ifnull(max(id), 0) FROM trials") >= trials; }, 400));
    return ResidentPages(job.pid()) + ResidentPages(ChildrenOf(job.pid()).at(0));
  };
  const int64_t early = pages_after(500);
  EXPECT_LT(pages_after(5000), early * 12 / 10);
}

TEST_F(OwnFaults, A8_AMemoryHogCostsOneTrial) {
  WriteDoubling("range(3)",
                "while (V == 1) { char* volatile block = malloc(1 << 24); memset(block, 1, 1 << 24); }");
  EXPECT_EQ(Tune("--memory-limit 900 --timeout 60s")["schedule"]["V"], 2);
  EXPECT_THAT(Fates()[1], StartsWith("out_of_memory in check"));
}

TEST_F(OwnFaults, A9_EveryRunStartsFromTheOriginalData) {
  Write(R"(void kernel(float* y, float* x) {
             if (y[5] != 1 || x[5] != 8) __builtin_trap();
             for (int i = 0; i < 64 + V; ++i) { y[i % 64] += i < 64 ? x[i] : 0; if (i < 64) x[i] *= 0.5f; }
           })",
        "range(3)",
        {Vector("y", 64, "ReadWrite", {{"FillValue", 1}}), Vector("x", 64, "ReadWrite", {{"FillValue", 8}})},
        Reference("y", "9"));
  EXPECT_EQ(Tune()["failed"], 0);
  EXPECT_EQ(Tune("--target cpu,cache=cold")["failed"], 0);
}

TEST_F(OwnFaults, A10_WhenAllFailTheJobSaysWhyAndHowToRepeatIt) {
  WriteDoubling("range(3)", "", "y[4] = 0;", Reference("y", "2 * i + 2"));
  const std::string message = Refusal("tune p.json");
  EXPECT_THAT(message, testing::ContainsRegex("y.4.: expected 10 within .*, found 0"));
  const size_t command = message.find("hone tune") + 5;
  EXPECT_THAT(Refusal(message.substr(command, message.find('\n', command) - command)), HasSubstr("y[4]"));
  WriteDoubling("range(3)", "return;");
  EXPECT_THAT(Refusal("tune p.json"), HasSubstr("a kernel that does nothing would pass"));
}

TEST_F(OwnFaults, A11_ProductionRunsWhatWasTimedAndADirtyOutputDoesNoHarm) {
  // V = 1 is the fastest, but counts on zeros.
  Write(R"(#include <math.h>
           void kernel(float* y, const float* x) {
             for (volatile int i = 0; i < (V == 0 ? 20000 : V); ++i) {}
             if (V != 1) y[0] = 0;
             for (int i = 0; i < 64; ++i) y[0] += fabsf(x[i]);
           })",
        "range(3)", {Vector("y", 1, "WriteOnly", {{"FillValue", 0}}), Vector("x", 64, "ReadOnly")});
  EXPECT_EQ(Tune()["schedule"]["V"], 2);
  EXPECT_THAT(Fates()[1], StartsWith("wrong"));
  const CompiledKernel kernel = Library(folder_ / "hone.db").Compile(folder_ / "p.json");
  EXPECT_EQ(Query(fmt::format("SELECT count(*) FROM champions WHERE object_hash = '{}'",
                              Json::parse(kernel.Describe())["object_hash"].get<std::string>())),
            1);
  const std::vector<float> x(64, -2);
  float y = 77;
  for (int run = 0; run < 2; ++run) {
    kernel(&y, x.data());
    EXPECT_EQ(y, 128);
  }
}

TEST_F(OwnFaults, A12_IntegersTakeTheirRangeOrFileAndAreNeverAllZeros) {
  const std::vector<int32_t> stored(1000, 41);
  folder_.Write("data.bin", {reinterpret_cast<const char*>(stored.data()), 4000});
  Write(R"(void kernel(int* most, const int* ranged, const int* plain, const int* stored) {
             const int* all[] = {ranged, plain, stored};
             for (int a = 0; a < 3; ++a) {
               most[a] = 0;
               for (int i = 0; i < 1000; ++i) if ((unsigned)all[a][i] > most[a]) most[a] = all[a][i];
             }
           })",
        "[0]",
        {Vector("most", 3, "WriteOnly", {{"Type", "int32"}}),
         Vector("ranged", 1000, "ReadOnly", {{"Type", "int32"}, {"FillType", "Random"}, {"FillValue", 17}}),
         Vector("plain", 1000, "ReadOnly", {{"Type", "int32"}}),
         Vector("stored", 1000, "ReadOnly",
                {{"Type", "int32"}, {"FillType", "BinaryRaw"}, {"DataSource", "data.bin"}})},
        Reference("most", "[16, 99, 41][i]"));
  EXPECT_EQ(Tune()["failed"], 0);
  folder_.Write("data.bin", "short");
  EXPECT_THAT(Refusal("tune p.json"), HasSubstr("has 5 bytes, but i32[1000] takes 4000"));
}

}  // namespace
}  // namespace hone
