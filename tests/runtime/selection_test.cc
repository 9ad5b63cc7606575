#include "runtime/selection.h"

#include <numeric>

#include "runtime/build_identity.h"
#include "runtime/hardware.h"
#include "runtime/kernel.h"
#include "search_spaces/schedule_space.h"
#include "tests/fixtures/expect.h"
#include "tests/fixtures/scratch.h"
#include "tuner/measure/checker.h"

namespace hone {
namespace {

constexpr const char* kKernel =
    "kernel k<T = f32>(a: T[M, K], b: T[K]) -> (c: T[M]) { c[m] = sum[k](a[m, k] * b[k]) }";

class SelectionTest : public testing::Test {
 protected:
  Workload Load(const std::string& file, const std::string& source, const std::string& sizes) const {
    return ParseWorkload(QuoteWord(folder_.Write(file, source)) + " " + sizes);
  }

  void Store(const Target& target, std::string_view compiler = CompilerIdentity(),
             std::string schedule = "") {
    if (schedule.empty()) schedule = ToJson(DefaultSchedule(workload_.program, target));
    database_.Crown({workload_, target, compiler}, {.candidate = {{}, schedule}, .time_ns = 1});
  }

  Match MatchOf(const Workload& workload, const Target& target) {
    return Select({&database_, 1}, workload, target).match;
  }

  Scratch folder_;
  Database database_{folder_ / "a.db", sql::Access::kWrite};
  Workload workload_ = Load("k.hone", kKernel, "M=64 K=64");
  Target target_ = HostTarget("cpu");
};

TEST_F(SelectionTest, C5_TheKeyHoldsTheComputationAndNothingElse) {
  Store(target_);
  const std::string respelled =
      "# Mine.\r\nkernel other(x: f32[R, C], v: f32[C]) -> (y: f32[R]) {\r\n  y[i] = sum[j]((x[i, j]) * "
      "v[j])  # dot\r\n}";
  EXPECT_EQ(MatchOf(Load("elsewhere/k2.hone", kKernel, "T=f32 K=64 M=64"), target_), Match::kExact);
  EXPECT_EQ(MatchOf(Load("k3.hone", respelled, "C=64 R=64"), target_), Match::kExact);

  std::string other_body = kKernel;
  other_body[other_body.find('*')] = '+';
  EXPECT_EQ(MatchOf(Load("k.hone", other_body, "M=64 K=64"), target_), Match::kDefault);
  EXPECT_EQ(MatchOf(Load("k.hone", kKernel, "M=64 K=64 T=f64"), target_), Match::kDefault);
  EXPECT_EQ(MatchOf(Load("k.hone", kKernel, "M=64 K=65"), target_), Match::kNearest);
}

TEST_F(SelectionTest, C6_MaskedAvx512IsOtherHardwareAndGetsNoAvx512) {
  if (target_.hardware.architecture != "x86_64") GTEST_SKIP() << "it needs the x86 back end";
  Hardware full{.architecture = "x86_64", .cpu = "znver4", .features = {"avx", "avx2", "fma", "sse2"}};
  Hardware masked = full;
  masked.absent = {"avx512bw", "avx512dq", "avx512f", "avx512vl"};
  full.features.insert(full.features.begin() + 2, masked.absent.begin(), masked.absent.end());
  Store(ResolveTarget("cpu", full));
  EXPECT_EQ(MatchOf(workload_, ResolveTarget("cpu", full)), Match::kExact);
  EXPECT_EQ(MatchOf(workload_, ResolveTarget("cpu", masked)), Match::kCompatible);

  const auto assembly = [](const Target& target) {
    const Program program = ParseWorkload("matmul M=37 N=53 K=71").program;
    jit::CompileOptions options = KernelOptions(target);
    options.assembly = true;
    return KernelCompiler::Shared()
        .Compile(Lower(program, target, DefaultSchedule(program, target)), target, options)
        .code;
  };
  const auto avx512 = testing::ContainsRegex("zmm|%k[0-7]|[xy]mm(1[6-9]|[23][0-9])|1to");
  EXPECT_THAT(assembly(ResolveTarget("cpu", full)), avx512);
  EXPECT_THAT(assembly(ResolveTarget("cpu", masked)), testing::Not(avx512));
  EXPECT_THAT(assembly(ResolveTarget("cpu,isa=avx2", full)), testing::Not(avx512));
}

TEST_F(SelectionTest, C6_HostNameAndClockRateAreNoPartOfTheKey) {
  const auto identity = [](const std::string& host, const std::string& model, const std::string& megahertz) {
    const Scratch root;
    root.Write("proc/sys/kernel/hostname", host);
    root.Write("proc/cpuinfo",
               "processor\t: 0\nmodel name\t: " + model + "\ncpu MHz\t\t: " + megahertz + "\n");
    return HardwareIdentity(ResolveTarget("cpu", DescribeHardware(root.path(), {0})));
  };
  EXPECT_EQ(identity("a", "Xeon 8375C CPU @ 2.90GHz", "2900"),
            identity("b", "Xeon 8375C CPU @ 3.10GHz", "800"));
  EXPECT_NE(identity("a", "Xeon 8375C CPU @ 2.90GHz", "2900"), identity("a", "Xeon 8488C", "2900"));
}

TEST_F(SelectionTest, AnotherBuildsEntryIsStaleAndAnIllegalOneIsNotUsed) {
  Store(target_, "an older build");
  EXPECT_EQ(MatchOf(workload_, target_), Match::kStale);
  Store(target_, CompilerIdentity(), R"({"version":1,"stages":[]})");
  const Selection selection = Select({&database_, 1}, workload_, target_);
  EXPECT_EQ(selection.match, Match::kDefault);
  EXPECT_THAT(selection.reason, HasSubstr("not legal"));
}

TEST_F(SelectionTest, TheNearestShapeIsFoundAmongManyOfTheSameVolume) {
  const auto crown = [&](int64_t m, int64_t n, int64_t k) {
    database_.Crown({ParseWorkload(fmt::format("matmul M={} N={} K={}", m, n, k)), target_, "b"},
                    {.time_ns = 1});
  };
  database_.connection().Transaction(sql::Access::kWrite, [&] {
    for (int64_t m = 1; m < 100; ++m) crown(m * 1000, 1000 / m, 1);
    crown(160, 100, 100);
    crown(30, 100, 100);
  });
  EXPECT_THAT(Select({&database_, 1}, ParseWorkload("matmul M=100 N=100 K=100"), target_).reason,
              HasSubstr("which has M=160"));
}

TEST_F(SelectionTest, OnlyALargeGainIsBorrowedFromFarAway) {
  const Workload tuned = ParseWorkload("matmul M=256 N=256 K=256");
  const Candidate winner =
      Realize(*MakeSpace(tuned.program, target_), Follow({{"unroll", 8}})).value_or(Candidate());
  const Workload far = ParseWorkload("matmul M=1024 N=256 K=256");
  for (const double default_ns : {1.1, 2.0}) {
    database_.Crown({tuned, target_, CompilerIdentity()},
                    {.candidate = winner, .time_ns = 1, .default_ns = default_ns});
    EXPECT_EQ(Select({&database_, 1}, far, target_).schedule == DefaultSchedule(far, target_),
              default_ns < 1.5);
  }
}

TEST_F(SelectionTest, C8_ABorrowedScheduleIsRightForAnyShape) {
  const Workload tuned = ParseWorkload("matmul M=1024 N=1024 K=1024");
  std::mt19937_64 random(1);
  for (const int rows : {0, 1, 7, 1000, 1025}) {
    const Candidate winner =
        Realize(*MakeSpace(tuned.program, target_), ChooseAtRandom(random)).value_or(Candidate());
    database_.Crown({tuned, target_, CompilerIdentity()}, {.candidate = winner, .time_ns = 1});
    const Workload workload = ParseWorkload(fmt::format("matmul M={} N=1024 K=1024", rows));
    const Selection selection = Select({&database_, 1}, workload, target_);
    EXPECT_EQ(selection.match, Match::kNearest);
    KernelCompiler& compiler = KernelCompiler::Shared();
    const LoadedKernel kernel =
        compiler.Load(compiler.Compile(workload.program, target_, ScheduleFromJson(selection.schedule)));
    Checker checker(workload.program, rows);
    EXPECT_EQ(checker.CheckAll(checker.OnCpu(kernel), /*deeply=*/false), std::nullopt) << rows;
  }
}

// The input is never written but for its last rows, so it takes almost no memory.
TEST_F(SelectionTest, C8_OffsetsPastTwoToThe31AreRight) {
  const std::string source = "kernel k(x: u8[M, N]) -> (y: i32[M]) { y[m] = sum[n](x[m, n]) }";
  const Workload tuned = Load("k.hone", source, "M=1024 N=1024");
  std::mt19937_64 random(1);
  const Candidate winner =
      Realize(*MakeSpace(tuned.program, target_), ChooseAtRandom(random)).value_or(Candidate());
  database_.Crown({tuned, target_, CompilerIdentity()}, {.candidate = winner, .time_ns = 1});
  constexpr int64_t kRows = 32771;
  constexpr int64_t kColumns = 65536;
  const Workload workload = Load("k.hone", source, fmt::format("M={} N={}", kRows, kColumns));
  const Selection selection = Select({&database_, 1}, workload, target_);
  EXPECT_EQ(selection.match, Match::kNearest);
  const GuardedBuffer x(kRows * kColumns);
  char* elements = x.Against(GuardedBuffer::End::kHigh, kRows * kColumns);
  std::fill_n(elements + (kRows - 1) * kColumns - 5, kColumns + 5, 1);
  std::vector<int32_t> y(kRows, -1);
  Kernel(workload, target_, selection, nullptr).Run(std::array<void*, 2>{elements, y.data()}.data());
  EXPECT_THAT(std::vector(y.end() - 3, y.end()), testing::ElementsAre(0, 5, kColumns));
  EXPECT_EQ(std::ranges::count(y, 0), kRows - 2);
}

TEST(Hardware, B4_ContainerLimitsCapThreadsAndMemory) {
  std::vector<int> cpus(128);
  std::iota(cpus.begin(), cpus.end(), 0);
  const Scratch root;
  const auto threads = [&] { return ResolveTarget("cpu", DescribeHardware(root.path(), cpus)).threads; };
  root.Write("proc/self/cgroup", "0::/pod/job\n");
  root.Write("sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
  EXPECT_EQ(threads(), 128);
  root.Write("sys/fs/cgroup/pod/cpu.max", "200000 100000\n");
  root.Write("sys/fs/cgroup/pod/memory.max", "1048576\n");
  EXPECT_EQ(threads(), 2);
  EXPECT_EQ(UsableMemoryBytes(root.path()), 1 << 20);

  root.Write("proc/self/cgroup", "4:memory:/x\n3:cpu,cpuacct:/docker/abc\n");
  root.Write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  root.Write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(threads(), 128);
  root.Write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "350000\n");
  EXPECT_EQ(threads(), 3);
}

}  // namespace
}  // namespace hone
