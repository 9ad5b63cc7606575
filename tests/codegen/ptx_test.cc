#include "runtime/hardware.h"
#include "runtime/kernel_compiler.h"
#include "search_spaces/schedule_space.h"
#include "search_spaces/suite.h"
#include "tests/fixtures/expect.h"
#include "tests/fixtures/kernels.h"
#include "tests/fixtures/random_kernel.h"
#include "tests/fixtures/scratch.h"

namespace hone {
namespace {

std::string Ptx(const Program& program, const std::string& arch, const Chooser& choose = ChoosePreferred) {
  const Target target = HostTarget("emulator,arch=" + arch);
  return KernelCompiler::Shared().Compile(program, target, ScheduleBy(choose, program, target)).ptx;
}

class Ptxas : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (std::string_view(HONE_PTXAS).empty()) GTEST_SKIP() << "there is no ptxas";
  }

  Exit Assemble(const std::string& ptx) const {
    return Child({HONE_PTXAS, "-v", "-arch=" + GetParam(), "-o", "k.cubin", folder_.Write("k.ptx", ptx)},
                 folder_.path())
        .Wait();
  }

  Scratch folder_;
  Suite suite_ = ReadSuites(
      {HONE_SOURCE_FOLDER "/benchmarks/gpu.suite", HONE_SOURCE_FOLDER "/benchmarks/gpu_check.suite"});
};

TEST_P(Ptxas, DefaultSchedulesSpillNothing) {
  for (const SuiteEntry& entry : suite_) {
    const Exit exit = Assemble(Ptx(entry.workload.program, GetParam()));
    EXPECT_EQ(exit.code, 0) << entry.workload.spec.text << exit.err;
    EXPECT_THAT(exit.err, HasSubstr(" 0 bytes spill stores"));
    EXPECT_THAT(exit.err, testing::Not(testing::ContainsRegex("[1-9][0-9]* bytes (spill|stack)")))
        << entry.workload.spec.text;
  }
}

TEST_P(Ptxas, AcceptsSampledSchedules) {
  std::mt19937_64 random(GetParam().size() + GetParam()[3]);
  for (size_t i = 0; i < 40; ++i) {
    const DrawnKernel drawn = DrawKernel(random);
    const Workload workload =
        i % 2 == 0 ? suite_[random() % suite_.size()].workload : FromSource(drawn.source, drawn.sizes);
    const Exit exit = Assemble(Ptx(workload.program, GetParam(), ChooseAtRandom(random)));
    EXPECT_EQ(exit.code, 0) << workload.spec.text << exit.err;
  }
}

INSTANTIATE_TEST_SUITE_P(For, Ptxas, testing::Values("sm_80", "sm_90"),
                         [](const auto& test) { return test.param; });

// ptxas may fuse a `mul` and an `add` that name no rounding.
TEST(Ptx, ArithmeticNamesItsRounding) {
  const Workload workload = FromSource(R"(kernel k(x: f32[N], c: f32[N]) -> (y: f32[N]) {
    z[n] = x[n] * 0.3
    y[n] = (z[n] - c[n]) / c[0]
  })",
                                       "N=4096");
  EXPECT_THAT(Ptx(workload.program, "sm_90"),
              testing::AllOf(HasSubstr("mul.rn.f32"), HasSubstr("sub.rn.f32"), HasSubstr("div.rn.f32"),
                             testing::Not(HasSubstr("fma"))));
}

TEST(Ptx, DefaultsUseTheInstructionsThatMakeThemFast) {
  const auto ptx = [](const char* workload) { return Ptx(ParseWorkload(workload).program, "sm_90"); };
  for (const char* narrow : {"matmul M=512 N=512 K=512 T=bf16", "linear_i8 M=512 N=512 K=512",
                             "conv2d N=8 H=56 W=56 C=64 K=64 R=3 S=3 padding=1 T=f16"}) {
    EXPECT_THAT(ptx(narrow),
                testing::AllOf(HasSubstr("mma.sync"), HasSubstr("ldmatrix"), HasSubstr("cp.async.cg")))
        << narrow;
  }
  EXPECT_THAT(
      ptx("matmul M=2048 N=2048 K=512"),
      testing::AllOf(testing::Not(HasSubstr("mma")), HasSubstr("fma.rn.f32"), HasSubstr("ld.shared.v4")));
  EXPECT_THAT(
      ptx("softmax M=4096 N=4096"),
      testing::AllOf(HasSubstr("shfl.sync"), HasSubstr("ld.global.nc.v4"), HasSubstr("st.global.v4")));
}

}  // namespace
}  // namespace hone
