// What a user's kernel keeps between its calls, or leaves behind in the process.
#include <cfenv>
#include <csignal>

#include "hone/hone.hpp"
#include "tests/fixtures/problems.h"
#include "tuner/measure/supervisor.h"

namespace hone {
namespace {

using testing::Each;
using testing::Pair;
using testing::StartsWith;

class OwnState : public ProblemTest {
 protected:
  // The C++ in `body` must set *y to 1. `before` precedes the kernel. Larger values of V are faster.
  void WriteKernel(const std::string& values, const std::string& before, const std::string& body,
                   const Json& more = Reference("y", "1")) {
    Write(fmt::format(R"(#define IN_FOLDER(name) "{}/" name
                         {}
                         void kernel(float* y) {{
                           for (volatile int i = 0; i < 20000 >> 3 * V; i = i + 1) {{}}
                           {}
                         }})",
                      folder_.path().string(), before, body),
          values, {Vector("y", 1, "WriteOnly")}, With(more, {{"Language", "C++"}}));
  }

  void RunAndRelease(const std::string& settings) {
    float y = 0;
    Library().Compile(folder_ / "p.json " + settings)(&y);
    EXPECT_EQ(y, 1) << settings;
  }

  // Every V passes while the data is 0, and only V = 0 after it is 1.
  void WriteData(float value) {
    folder_.Write("x.bin", {reinterpret_cast<const char*>(&value), sizeof value});
  }
  void TuneAChampionThatGoesWrong() {
    Write(R"(void kernel(float* y, const float* x) {
               for (volatile int i = 0; i < 20000 >> 3 * V; ++i) {}
               *y = 1 + V * *x;
             })",
          "range(3)",
          {Vector("y", 1, "WriteOnly"),
           Vector("x", 1, "ReadOnly", {{"FillType", "BinaryRaw"}, {"DataSource", "x.bin"}})},
          Reference("y", "1"));
    WriteData(0);
    ASSERT_EQ(Tune()["schedule"]["V"], 2);
    WriteData(1);
  }
  void ExpectSuccessor(const Json& result) {
    EXPECT_EQ(result["schedule"]["V"], 0);
    EXPECT_THAT(Fates()[2], StartsWith("wrong"));
    EXPECT_EQ(Query("SELECT json_extract(schedule, '$.V') FROM champions ORDER BY confirmed_at"), 0);
  }
};

TEST_F(OwnState, AFloatModeReachesNeitherOtherCandidatesNorTheCaller) {
  WriteKernel("range(6)", R"(
      #include <fenv.h>
      #ifdef __x86_64__
      #include <xmmintrin.h>
      #endif
      static const int set_at_start = V == 4 ? fesetround(FE_UPWARD) : 0;)",
              R"(
      volatile float one = 1, tiny = 1e-40f, small = 1e-10f;
      volatile long double wide = 1;
      *y = one + small == 1 && one - small == 1 && tiny * one > 0 && wide + 1e-18L > 1;
      if (V == 1) fesetround(FE_DOWNWARD);
      #ifdef __x86_64__
      if (V == 2) _mm_setcsr(_mm_getcsr() | 0x8040);
      const unsigned short single_precision = 0x7F;
      if (V == 3) asm volatile("fldcw %0; pxor %%mm0, %%mm0" : : "m"(single_precision));
      #endif)");
  Tune();
  EXPECT_THAT(Fates(), Each(Pair(testing::_, "measured")));
  for (const int value : {1, 2, 3, 4, 0}) RunAndRelease(fmt::format("V={}", value));
  EXPECT_EQ(std::fegetround(), FE_TONEAREST);
}

TEST_F(OwnState, WhatACandidateChangesInTheProcessIsNotChargedToOthers) {
  WriteKernel("range(6)", R"(
      #include <signal.h>
      #include <stdlib.h>
      #include <sys/time.h>
      #include <unistd.h>)",
              R"(
      if (V == 1) setenv("LEFT_BEHIND", "1", 1);
      if (V == 2) signal(SIGURG, [](int) { abort(); });
      if (V == 3) close(3);
      if (V == 4) {
        signal(SIGALRM, [](int) {});
        static const itimerval often = {{0, 1000}, {0, 1000}};
        static const int started = setitimer(ITIMER_REAL, &often, nullptr);
      }
      if (V != 2) raise(SIGURG);
      itimerval timer;
      getitimer(ITIMER_REAL, &timer);
      *y = (V == 1 || !getenv("LEFT_BEHIND")) && (V == 4 || timer.it_interval.tv_usec == 0);)");
  Tune();
  EXPECT_THAT(Fates(), testing::AllOf(testing::SizeIs(6), Each(Pair(testing::_, "measured"))));
}

TEST_F(OwnState, ACandidatesThreadsRestWhileOthersRun) {
  folder_.Write("beats", "0000");
  WriteKernel("range(3)", R"(
      #include <fcntl.h>
      #include <pthread.h>
      #include <sys/mman.h>
      #include <unistd.h>
      static volatile int* beats = (int*)mmap(0, 4, PROT_READ | PROT_WRITE, MAP_SHARED, open(IN_FOLDER("beats"), O_RDWR), 0);
      static void* Beat(void*) { for (;; usleep(20)) *beats = *beats + 1; })",
              R"(
      static pthread_t thread;
      if (V == 1 && !thread) pthread_create(&thread, nullptr, Beat, nullptr);
      const int before = *beats;
      usleep(300);
      *y = V == 1 || *beats == before;)");
  Tune();
  EXPECT_THAT(Fates(), Each(Pair(testing::_, "measured")));
  EXPECT_NE(ReadFile(folder_ / "beats"), "0000");
}

TEST_F(OwnState, ReleasingAKernelRunsItsDestructorsAndHandlersLatestFirst) {
  WriteKernel("[0]", R"(
      #include <pthread.h>
      #include <stdio.h>
      #include <stdlib.h>
      #include <unistd.h>
      static void Log(const char* word) { FILE* log = fopen(IN_FOLDER("log"), "a"); fputs(word, log); fclose(log); }
      __attribute__((destructor)) static void Last() { Log("last"); }
      struct Helper {
        volatile bool stop = false;
        pthread_t thread;
        Helper() { pthread_create(&thread, nullptr, [](void* h) -> void* { while (!((Helper*)h)->stop) usleep(100); return h; }, this); }
        ~Helper() { stop = true; pthread_join(thread, nullptr); Log("joined "); }
      };)",
              R"(static Helper helper; static int registered = atexit([] { Log("handler "); }); *y = 1;)");
  RunAndRelease("");
  EXPECT_EQ(ReadFile(folder_ / "log"), "handler joined last");
  EXPECT_EQ(Tune()["failed"], 0);
}

TEST_F(OwnState, AThreadOrHandlerThatOutlivesItsKernelFindsItsCodeAndObjects) {
  WriteKernel("range(2)", R"(
      #include <pthread.h>
      #include <signal.h>
      #include <unistd.h>
      static struct Watched { volatile bool alive = true; ~Watched() { alive = false; } } watched;
      static void Answer(int) { if (watched.alive) unlink(V == 0 ? IN_FOLDER("thread") : IN_FOLDER("handler")); }
      static void* AwaitFile(void*) { while (access(IN_FOLDER("thread"), F_OK) != 0) usleep(1000); Answer(0); return 0; })",
              R"(
      pthread_t thread;
      if (V == 0 && pthread_create(&thread, nullptr, AwaitFile, nullptr) == 0) pthread_detach(thread);
      if (V == 1) signal(SIGURG, Answer);
      *y = 1;)");
  RunAndRelease("V=0");
  folder_.Write("thread", "");
  EXPECT_TRUE(Eventually([&] { return !std::filesystem::exists(folder_ / "thread"); }));
  RunAndRelease("V=1");
  folder_.Write("handler", "");
  std::raise(SIGURG);
  std::signal(SIGURG, SIG_DFL);
  EXPECT_FALSE(std::filesystem::exists(folder_ / "handler"));
}

TEST_F(OwnState, AnExceptionOrAFatalDestructorCostsOneTrial) {
  WriteKernel("range(4)", R"(
      #include <stdlib.h>
      #include <exception>
      static struct Fatal { Fatal() { if (V == 3) throw std::exception(); } ~Fatal() { if (V == 2) abort(); } } fatal;)",
              "if (V == 1) throw std::exception(); *y = 1;");
  EXPECT_EQ(Tune()["schedule"]["V"], 0);
  auto fates = Fates();
  for (const int guilty : {1, 2, 3}) EXPECT_THAT(fates[guilty], StartsWith("crashed")) << guilty;
}

TEST_F(OwnState, ACandidateThatGoesWrongWhileItIsTimedNeverWins) {
  // V = 2 outlasts a race, but not the deeper checks and a final.
  Write(R"(#include <unistd.h>
           void kernel(float* y) {
             static int calls;
             usleep(V == 0 ? 8000 : 4500);
             if (V == 0 || ++calls <= (V == 1 ? 2 : 16)) *y = 1;
           })",
        "range(3)", {Vector("y", 1, "WriteOnly")});
  EXPECT_EQ(Tune()["schedule"]["V"], 0);
  auto fates = Fates();
  for (const int guilty : {1, 2})
    EXPECT_THAT(fates[guilty], testing::MatchesRegex("wrong in time: y.0.*after it was timed.")) << guilty;
}

TEST_F(OwnState, LargeDataThatIsUpdatedIsLaidOutAnewForEachTurnOfAProcess) {
  Write(R"(#include <stdlib.h>
           void kernel(float* y) { if (y[5] != 1) abort(); for (int i = V; i < 1 << 20; ++i) y[i] += 1; })",
        "range(2)", {Vector("y", 1 << 20, "ReadWrite", {{"FillValue", 1}})});
  Tune();
  EXPECT_THAT(Fates(),
              testing::ElementsAre(Pair(0, "measured"), Pair(1, StartsWith("wrong in check: y[0]"))));
}

TEST_F(OwnState, AGpuKernelIsCheckedAfterItIsTimedToo) {
  Write("__device__ int calls; __global__ void kernel(float* y) { *y = V == 0 || ++calls < 2; }", "range(2)",
        {Vector("y", 1, "WriteOnly")}, {{"Language", "CUDA"}});
  EXPECT_EQ(Tune("--target emulator")["schedule"]["V"], 0);
  EXPECT_THAT(Fates("--target emulator")[1], StartsWith("wrong in time"));
}

TEST_F(OwnState, AChampionFoundWrongIsReplaced) {
  TuneAChampionThatGoesWrong();
  const Json result = Tune();
  EXPECT_THAT(result["message"], HasSubstr("champion has lost its title: wrong"));
  ExpectSuccessor(result);
}

TEST_F(OwnState, APinnedChampionFoundWrongIsReplaced) {
  TuneAChampionThatGoesWrong();
  ASSERT_EQ(RunHone(folder_, "db pin p.json").code, 0);
  ExpectSuccessor(Tune());
}

TEST_F(OwnState, AChampionFoundWrongWhenAskedForOrRevalidatedIsReplaced) {
  TuneAChampionThatGoesWrong();
  std::filesystem::copy_file(folder_ / "hone.db", folder_ / "before.db");
  EXPECT_THAT(Refusal(R"(tune p.json --schedule '{"V":2}')"), HasSubstr("y[0]: expected 1"));
  ExpectSuccessor(Succeed("lookup p.json"));

  std::filesystem::rename(folder_ / "before.db", folder_ / "hone.db");
  sql::Connection(folder_ / "hone.db", sql::Access::kWrite, 1000)
      .Script("UPDATE contexts SET compiler = 'older'");
  ExpectSuccessor(Succeed("tune p.json --revalidate")["results"][0]);
}

TEST_F(OwnState, TheDefaultsResultsOutlastATurnAndAWorker) {
  WriteKernel("range(2)", "#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>", R"(
      if (V == 1) abort();
      FILE* log = fopen(IN_FOLDER("log"), "a");
      fputc('.', log);
      fclose(log);
      usleep(6000);
      *y = 1;)",
              Json::object());
  Supervisor supervisor({.worker_command = {HONE_PROGRAM, "worker"}});
  const OpenRequest request{ParseWorkload(folder_ / "p.json").spec, "cpu"};
  ASSERT_TRUE(supervisor.Open(request, {}));
  const std::string runs = ReadFile(folder_ / "log");
  EXPECT_FALSE(runs.empty());
  EXPECT_EQ(
      supervisor.Run({.schedules = {R"({"V":1})"}}, {}).measurements.at(0).value_or(Measurement()).outcome,
      Outcome::kCrashed);
  ASSERT_TRUE(supervisor.Open(request, {}));
  EXPECT_EQ(ReadFile(folder_ / "log"), runs);
}

}  // namespace
}  // namespace hone
