// libhone.so in a process that forks, exits and pins its threads.
#include <sched.h>
#include <sys/wait.h>

#include <atomic>
#include <nlohmann/json.hpp>
#include <thread>

#include "hone/hone.hpp"
#include "results/database.h"
#include "runtime/hardware.h"
#include "tests/fixtures/problems.h"
#include "tests/fixtures/spaces.h"
#include "tests/fixtures/threaded_kernel.h"

namespace hone {
namespace {

constexpr const char* kTwoThreads = "cpu,threads=2";
constexpr unsigned kHangSeconds = 60;

void PinTo(int cpu) {
  cpu_set_t mask{};
  CPU_SET(cpu, &mask);
  sched_setaffinity(0, sizeof mask, &mask);
}

// How many CPUs each of the process's threads may run on.
std::vector<int> CpuCounts() {
  std::vector<int> counts;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    cpu_set_t mask{};
    sched_getaffinity(std::stoi(thread.path().filename()), sizeof mask, &mask);
    counts.push_back(CPU_COUNT(&mask));
  }
  return counts;
}

// The wait status of a child that exits with 0 if `check` holds.
int InChild(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(kHangSeconds);
    _exit(check() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

class HostProcess : public testing::Test {
 protected:
  void SetUp() override {
#ifdef HONE_SANITIZED
    GTEST_SKIP() << "the sanitizers' own locks and threads do not survive a fork or an exit among threads";
#endif
    if (AllowedCpus().size() < 2) GTEST_SKIP() << "it needs two CPUs";
    // Each EXPECT_EXIT gets a new process, in which hone has not been used.
    GTEST_FLAG_SET(death_test_style, "threadsafe");
  }
};

TEST_F(HostProcess, AChildForkedAtAnyMomentCompilesAndRunsOnAllItsThreads) {
  const Scratch folder;
  Database(folder / "hone.db", sql::Access::kWrite)
      .Crown(TestContext(ParseWorkload(kThreaded)), {.time_ns = 1});
  Library library(folder / "hone.db");
  library.LogMisses(folder / "misses.suite");
  const CompiledKernel inherited = library.Compile(kThreaded, kTwoThreads);
  const std::jthread compiling([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) library.Compile("transpose M=2 N=3");
  });
  const std::jthread running([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) ASSERT_TRUE(MultipliesOnes(inherited));
  });
  for (int child = 0; child < 30; ++child) {
    const auto works = [&] {
      library.Compile(fmt::format("transpose M=2 N={}", 100 + child));
      return MultipliesOnes(inherited) && CpuCounts().size() == 2;
    };
    ASSERT_EQ(InChild(works), 0) << child;
  }
}

TEST_F(HostProcess, AChildThatMovesToOneCpuStaysThere) {
  const CompiledKernel kernel = Library().Compile(kThreaded, kTwoThreads);
  ASSERT_TRUE(MultipliesOnes(kernel));
  const auto stays = [&] {
    PinTo(AllowedCpus().back());
    return MultipliesOnes(kernel) && CpuCounts() == std::vector{1};
  };
  EXPECT_EQ(InChild(stays), 0);
}

TEST_F(HostProcess, APinnedMainThreadChangesNeitherTheTargetNorTheWorkers) {
  const auto pin_and_run = [] {
    const std::string target = nlohmann::json(ToString(HostTarget("cpu"))).dump();
    const std::vector<int> cpus = AllowedCpus();
    PinTo(cpus[0]);
    const CompiledKernel kernel = Library().Compile(kThreaded);
    // A worker narrows its mask for a moment to leave its caller's CPU.
    const auto spread = [&] {
      const std::vector<int> counts = CpuCounts();
      return counts.size() > 1 && counts[0] == 1 &&
             std::ranges::count(counts, cpus.size()) == std::ssize(counts) - 1;
    };
    _exit(kernel.Describe().find(target) != std::string::npos && MultipliesOnes(kernel) && Eventually(spread)
              ? 0
              : 1);
  };
  EXPECT_EXIT(pin_and_run(), testing::ExitedWithCode(0), "");
}

// Exits while another thread compiles, and then uses hone from an exit handler, as a static object might.
void ExitWhileCompiling(const std::string& workload) {
  static std::atomic<int> compiles = 0;
  alarm(kHangSeconds);
  std::atexit([] {
    if (!MultipliesOnes(Library().Compile(kThreaded, kTwoThreads))) _exit(1);
    if (ErrorOf([] { Library().Compile("matmul M=1"); }).find("needs a value") == std::string::npos) _exit(1);
  });
  MultipliesOnes(Library().Compile(kThreaded, kTwoThreads));
  ErrorOf([] { Library().Compile("no_such_kernel"); });
  std::thread([workload] {
    for (;; ++compiles) Library().Compile(workload);
  }).detach();
  Eventually([] { return compiles > 0; });
  std::exit(0);
}

TEST_F(HostProcess, ItExitsCleanlyWhileAThreadCompiles) {
  EXPECT_EXIT(ExitWhileCompiling("softmax M=4 N=9"), testing::ExitedWithCode(0), "");
  if (!HasFrontEnd("clang")) GTEST_SKIP() << "hone is built without clang";
  EXPECT_EXIT(ExitWhileCompiling(QuoteWord(OwnExample("matmul.json"))), testing::ExitedWithCode(0), "");
}

using KeptSource = ProblemTest;

TEST_F(KeptSource, NoFileOfItIsReadAgain) {
  const std::string kernel =
      QuoteWord(folder_.Write("k.hone", "kernel k(x: f32[N]) -> (y: f32[N]) { y[n] = 2 * x[n] }"));
  folder_.Write("factor.h", "#define FACTOR 5\n");
  Write("#include \"factor.h\"\nvoid kernel(float* y) { y[0] *= FACTOR; }", "[1]",
        {Vector("y", 1, "ReadWrite")});
  const std::string problem = QuoteWord(folder_ / "p.json");
  Library library;
  library.KeepSource(kernel);
  library.KeepSource(problem);
  folder_.Write("k.hone", "kernel k(x: f32[N]) -> (y: f32[N]) { y[n] = 3 * x[n] }");
  for (const char* name : {"p.json", "k", "factor.h"}) std::filesystem::remove(folder_ / name);

  const float x = 1;
  float y = 0;
  Library().Compile(kernel + " N=1")(&x, &y);
  EXPECT_EQ(y, 3);
  library.Compile(kernel + " N=1")(&x, &y);
  EXPECT_EQ(y, 2);
  library.Compile(problem)(&y);
  EXPECT_EQ(y, 10);
}

}  // namespace
}  // namespace hone
