// The limits that a kernel's speed is compared with.
#include "codegen/cpu/probes.h"
#include "runtime/hardware.h"
#include "tests/fixtures/commands.h"
#include "tests/fixtures/kernels.h"
#include "tuner/measure/devices.h"
#include "tuner/search/speed.h"

namespace hone {
namespace {

using MachineLimits = CommandTest;

// Of one run of the arithmetic probe, whose steps cost about the same for every program.
double OperationsProbed(const std::string& workload) {
  return ArithmeticProbes(HostTarget("cpu,threads=1"), CountNeeds(ParseWorkload(workload).program))
      .at(0)
      .amount;
}

TEST_F(MachineLimits, ArithmeticIsProbedInTheKernelsOwnTypeAndInstructions) {
  const double single = OperationsProbed("matmul M=64 N=64 K=64");
  EXPECT_NEAR(OperationsProbed("matmul M=64 N=64 K=64 T=f64") / single, 0.5, 0.01);
  EXPECT_LT(OperationsProbed("softmax M=64 N=1024") / single, 0.2);
}

TEST_F(MachineLimits, EveryKindOfInstructionCanBeProbedOnEveryInstructionSet) {
  const Workload workload = FromSource(R"(
    kernel k(x: f32[64], d: f64[64], n: i32[64], u: u8[64, 64], s: i8[64, 64], b: bf16[64, 64])
        -> (y: f32[64], e: f64[64], m: i32[64]) {
      y[i] = exp(x[i]) + max[j](x[j] * x[i]) + sum[j](b[i, j] * b[j, i]) + select(x[i] < 1, sqrt(x[i]), abs(x[i]))
      e[i] = log(d[i]) / tanh(d[i]) + min(d[i], rsqrt(d[i]))
      m[i] = sum[j](u[i, j] * s[j, i]) + n[i] // (n[i] >> 2) + min[j](n[j] * n[i])
    })");
  for (const std::string& target : RunnableTargets()) {
    if (HostTarget(target).IsGpu()) continue;
    const Peaks peaks = OpenDevice({workload.spec, target})->MeasurePeaks();
    EXPECT_TRUE(IsValidTime(peaks.operations_per_ns) && IsValidTime(peaks.bytes_per_ns)) << target;
  }
}

TEST_F(MachineLimits, TheShareIsOfTheLimitThatBinds) {
  const Work work{.operations = 800, .bytes = 100};
  EXPECT_EQ(SpeedOf(work, 100, {16, 10}).share, 0.5);
  EXPECT_TRUE(SpeedOf(work, 100, {16, 10}).compute_bound);
  EXPECT_EQ(SpeedOf(work, 100, {80, 4}).share, 0.25);
  EXPECT_FALSE(SpeedOf(work, 100, {80, 4}).compute_bound);
  EXPECT_EQ(SpeedOf(work, 100, AtLeastReached({2, 10}, work, 100)).share, 1);
}

TEST_F(MachineLimits, TheStoredFiguresAreThoseThatArePrinted) {
  const Json result = Succeed("tune pairwise_distance M=16 N=32 K=8 --trials 1")["results"][0];
  EXPECT_NEAR(result["gflop_per_s"].get<double>() * result["best_ns"].get<double>(), 3 * 4096, 1e-6);
  EXPECT_EQ(Query("SELECT operations FROM champions"), 3 * 4096);
  EXPECT_NEAR(
      Query("SELECT 1000 * max(operations / peak_operations_per_ns, bytes / peak_bytes_per_ns) / time_ns "
            "FROM champions"),
      1000 * result["share_of_peak"].get<double>(), 1.01);
}

}  // namespace
}  // namespace hone
