#include "runtime/selection.h"

#include <numeric>

#include "runtime/build_identity.h"
#include "runtime/hardware.h"
#include "runtime/kernel_compiler.h"
#include "search_spaces/schedule_space.h"
#include "tests/fixtures/expect.h"
#include "tests/fixtures/scratch.h"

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
    return Select(&database_, workload, target).match;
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
  EXPECT_EQ(MatchOf(Load("k.hone", kKernel, "M=64 K=65"), target_), Match::kDefault);
}

TEST_F(SelectionTest, C6_MaskedAvx512IsOtherHardwareAndGetsNoAvx512) {
  if (target_.hardware.architecture != "x86_64") GTEST_SKIP() << "it needs the x86 back end";
  Hardware full{.architecture = "x86_64", .cpu = "znver4", .features = {"avx", "avx2", "fma", "sse2"}};
  Hardware masked = full;
  masked.absent = {"avx512bw", "avx512dq", "avx512f", "avx512vl"};
  full.features.insert(full.features.begin() + 2, masked.absent.begin(), masked.absent.end());
  Store(ResolveTarget("cpu", full));
  EXPECT_EQ(MatchOf(workload_, ResolveTarget("cpu", full)), Match::kExact);
  EXPECT_EQ(MatchOf(workload_, ResolveTarget("cpu", masked)), Match::kDefault);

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
  const Selection selection = Select(&database_, workload_, target_);
  EXPECT_EQ(selection.match, Match::kDefault);
  EXPECT_THAT(selection.reason, HasSubstr("not legal"));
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
