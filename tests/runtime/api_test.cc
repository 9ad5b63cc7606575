// libhone.so, in a process that has a second LLVM: the one linked into these tests.
#include <dlfcn.h>
#include <sys/mman.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "hone/hone.hpp"
#include "results/database.h"
#include "search_spaces/text.h"
#include "tests/fixtures/expect.h"
#include "tests/fixtures/kernels.h"
#include "tests/fixtures/scratch.h"
#include "tests/fixtures/spaces.h"
#include "tests/fixtures/threaded_kernel.h"

namespace hone {
namespace {

using Floats = std::vector<float>;

TEST(Api, KernelsCopyTheirConstantsAndOutliveTheLibrary) {
  Floats weights = {1, 2, 3, 4};
  Floats bias = {10, 20};
  const CompiledKernel kernel = Library().Compile("linear M=1 N=2 K=2", "cpu", {weights.data(), bias.data()});
  weights.assign(4, NAN);
  bias.assign(2, NAN);
  const Floats x = {1, 1};
  Floats y(2);
  kernel(x.data(), y.data());
  EXPECT_EQ(y, (Floats{14, 26}));
  const auto description = nlohmann::json::parse(kernel.Describe());
  EXPECT_EQ(description["match"], "default");
  EXPECT_EQ(description["arguments"][1]["name"], "y");
  EXPECT_EQ(description["constants"].size(), 2);
}

TEST(Api, MisuseIsAnErrorWithAReasonForEachThread) {
  EXPECT_THAT(ErrorOf([] { Library().Compile("linear M=1 N=2 K=2"); }),
              HasSubstr("needs its const input 'w'"));
  EXPECT_THAT(ErrorOf([] { Library().Compile("matmul M=1"); }), HasSubstr("needs a value for K, N"));
  EXPECT_THAT(ErrorOf([] { Library().Compile(kThreaded, "abacus"); }), HasSubstr("unknown target"));
  EXPECT_NE(hone_run(nullptr, nullptr, nullptr), 0);
  EXPECT_STREQ(hone_last_error(), "kernel is null");
  std::thread([] { EXPECT_STREQ(hone_last_error(), ""); }).join();
  hone_release(nullptr);
  hone_close(nullptr);
}

TEST(Api, ManyThreadsCompileAndRunAtOnce) {
  const Library library;
  const CompiledKernel shared = library.Compile(kThreaded, "cpu,threads=3");
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      const CompiledKernel own = library.Compile(kThreaded, "cpu,threads=2");
      for (int run = 0; run < 50; ++run) ASSERT_TRUE(MultipliesOnes(shared) && MultipliesOnes(own));
    });
  }
}

TEST(Api, CallersCanSupplyTheThreads) {
  const CompiledKernel kernel = Library().Compile(kThreaded, "cpu,threads=4");
  int64_t tasks = 0;
  hone_set_parallel_for(
      [](void* context, void (*task)(void*, int64_t), void* closure, int64_t count) {
        *static_cast<int64_t*>(context) += count;
        while (count > 0) task(closure, --count);
      },
      &tasks);
  EXPECT_TRUE(MultipliesOnes(kernel));
  hone_set_parallel_for(nullptr, nullptr);
  EXPECT_TRUE(MultipliesOnes(kernel));
  EXPECT_EQ(tasks, 4);
}

TEST(Api, A11_ASplitReductionIsRightTwiceOnDirtyMemory) {
  const Scratch folder;
  const std::string file =
      folder.Write("dot.hone", "kernel dot(x: f32[N]) -> (y: f32) { y = sum[i](x[i] * x[i]) }");
  const CompiledKernel kernel = Library().Compile(QuoteWord(file) + " N=1000003", "cpu,threads=2");
  ASSERT_THAT(std::string(kernel.Describe()), HasSubstr("split_reductions"));
  Floats x(1'000'003, 2);
  Floats workspace(kernel.WorkspaceBytes() / sizeof(float), NAN);
  float y = NAN;
  for (int run = 0; run < 2; ++run) {
    kernel.RunWith(std::array<void*, 2>{x.data(), &y}.data(), workspace.data());
    EXPECT_EQ(y, 4'000'012);
  }
}

TEST(Api, EmptyShapesAndOffsetsPastTwoToThe31AreRight) {
  Floats c(4, NAN);
  Library().Compile("matmul M=0 N=2 K=2")(c.data(), c.data(), c.data());
  Library().Compile("matmul M=2 N=2 K=0")(c.data(), c.data(), c.data());
  EXPECT_EQ(c, Floats(4, 0));

  constexpr size_t kRow = size_t{1} << 30;
  void* memory =
      mmap(nullptr, 5 * kRow, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) GTEST_SKIP() << "5 GiB of address space is not available";
  for (size_t row = 0; row < 5; ++row) static_cast<uint8_t*>(memory)[row * kRow + 7] = row + 1;
  const Scratch folder;
  const std::string file =
      folder.Write("k.hone", "kernel k(x: u8[5, N]) -> (y: i32[5]) { y[i] = sum[j < 40](x[i, j]) }");
  std::vector<int32_t> y(5);
  Library().Compile(QuoteWord(file) + " N=" + std::to_string(kRow))(memory, y.data());
  EXPECT_THAT(y, testing::ElementsAre(1, 2, 3, 4, 5));
  munmap(memory, 5 * kRow);
}

TEST(Api, C3_BadDatabasesAreRefusedByNameAndLeftUntouched) {
  const Scratch folder;
  const Workload workload = ParseWorkload(kThreaded);
  Database(folder / "good.db", sql::Access::kWrite).Crown(TestContext(workload), {.time_ns = 1});
  const std::string good = ReadFile(folder / "good.db");
  sql::Connection(folder / "foreign.db", sql::Access::kWrite, 0).Script("CREATE TABLE t (x)");
  sql::Connection(folder.Write("newer.db", good), sql::Access::kWrite, 0).Script("PRAGMA user_version = 999");
  folder.Write("empty.db", "");
  folder.Write("junk.db", std::string(5000, 'x'));
  folder.Write("half.db", good.substr(0, good.size() / 2));
  folder.Write("clipped.db", good.substr(0, good.size() - 1));
  const std::vector<std::string> names = folder.Names();

  for (const auto& [name, cause] : std::map<std::string, std::string>{{"missing.db", "does not exist"},
                                                                      {"empty.db", "is empty"},
                                                                      {"junk.db", "not a SQLite file"},
                                                                      {"half.db", "truncated"},
                                                                      {"clipped.db", "truncated"},
                                                                      {"foreign.db", "another program"},
                                                                      {"newer.db", "use a newer hone"}}) {
    const std::string path = folder / name;
    const std::string before = ReadFile(path);
    EXPECT_THAT(ErrorOf([&] { Library{path}; }), testing::AllOf(HasSubstr(cause), HasSubstr(name)));
    std::vector<std::string> commands = {"db list", "lookup transpose M=2 N=2"};
    if (!before.empty()) commands.emplace_back("tune transpose M=2 N=2");
    for (const std::string& command : commands) {
      const Exit exit = RunHone(folder, fmt::format("{} --db {}", command, name));
      EXPECT_EQ(exit.code, 2) << command << name;
      EXPECT_THAT(exit.err, HasSubstr(cause));
    }
    EXPECT_EQ(ReadFile(path), before) << name;
  }
  EXPECT_EQ(folder.Names(), names);
  EXPECT_EQ(RunHone(folder, "tune transpose M=2 N=2 --trials 1 --db empty.db").code, 0);
  EXPECT_EQ(ErrorOf([&] { Library{folder / "empty.db"}; }), "no error");
}

TEST(Api, C10_TheLibraryExportsOnlyItsApiAndWorksBesideAnotherLlvm) {
  const Exit listing =
      Child({HONE_NM, "-D", "--defined-only", "--format=just-symbols", HONE_LIBRARY}, "/").Wait();
  std::vector<std::string> symbols = Split(listing.out, '\n');
  std::erase(symbols, "");
  EXPECT_THAT(symbols,
              testing::AllOf(testing::Contains("hone_run"), testing::Each(testing::StartsWith("hone_"))));

  EXPECT_EQ(Compiled(ParseWorkload("matmul M=1 N=1 K=1").program, {{2}, {3}}), Values{6});
  EXPECT_TRUE(MultipliesOnes(Library().Compile(kThreaded)));
  if (dlopen(HONE_SHARED_LLVM, RTLD_NOW | RTLD_GLOBAL) == nullptr)
    GTEST_SKIP() << "there is no shared LLVM to load as a third";
  EXPECT_TRUE(MultipliesOnes(Library().Compile(kThreaded)));
}

}  // namespace
}  // namespace hone
