// Random legal schedules against the interpreter. HONE_TEST_SEED and HONE_TEST_ROUNDS run other and more.
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <csignal>
#include <cstdlib>

#include "runtime/hardware.h"
#include "search_spaces/schedule_space.h"
#include "search_spaces/text.h"
#include "tests/fixtures/expect.h"
#include "tests/fixtures/kernels.h"
#include "tests/fixtures/neon.h"
#include "tests/fixtures/random_kernel.h"
#include "tests/fixtures/scratch.h"
#include "tuner/measure/gpu_tensors.h"

namespace hone {
namespace {

int64_t Setting(const char* name, int64_t by_default) {
  const char* text = std::getenv(name);
  return ParseInteger(text != nullptr ? text : "").value_or(by_default);
}

// A stray access ends the process, so the case at hand is printed from the signal handler.
std::string current_kernel;
std::string current_schedule;

void PrintCurrentCase(int signal) {
  for (const std::string* text : {&current_kernel, &current_schedule})
    std::ignore = write(STDERR_FILENO, text->data(), text->size());
  std::signal(signal, SIG_DFL);
}

// The parameter is the kind of target. "cuda" needs a card and "neon" qemu, and each is skipped without.
class Property : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    for (const int signal : {SIGSEGV, SIGABRT}) std::signal(signal, PrintCurrentCase);
    if (GetParam() == "neon") {
      if (!CanRunNeon()) GTEST_SKIP() << "it needs qemu-aarch64 and ld.lld";
    } else if (const std::string problem = ErrorOf([] { HostTarget(GetParam()); }); problem != "no error") {
      GTEST_SKIP() << problem;
    }
  }

  Target RandomTarget() {
    if (GetParam() == "neon") return NeonTarget();
    if (GetParam() == "cuda") return HostTarget("cuda");
    if (GetParam() == "emulator")
      return random_() % 2 == 0 ? SmallCacheTarget("emulator,arch=sm_86") : HostTarget("emulator");
    const std::vector<std::string> sets = RunnableTargets();
    const std::string& isa = sets[random_() % 2 == 0 ? 0 : random_() % (sets.size() - 1)];
    return SmallCacheTarget(fmt::format("{},threads={}", isa, 1 + random_() % 3));
  }

  static void Verify(Checker& checker, const Program& program, const Target& target,
                     const Schedule& schedule) {
    SCOPED_TRACE(current_schedule =
                     fmt::format(" --target {} --schedule '{}'\n", ToString(target), ToJson(schedule)));
    KernelCompiler& compiler = KernelCompiler::Shared();
    const KernelObject object = compiler.Compile(program, target, schedule);
    if (GetParam() == "neon") {
      EXPECT_EQ(checker.CheckAll(checker.OnHost(UnderQemu(program, object)), /*deeply=*/false), std::nullopt);
      return;
    }
    if (!target.IsGpu()) {
      const LoadedKernel kernel = compiler.Load(object);
      EXPECT_EQ(checker.CheckAll(checker.OnCpu(kernel), /*deeply=*/true), std::nullopt);
      return;
    }
    const std::shared_ptr<Gpu> gpu = OpenGpu(target);
    const GpuKernel kernel(gpu, LoadCode(program, object));
    GpuTensors tensors(gpu, target, program);
    std::optional<std::string> fault;
    EXPECT_EQ(ErrorOf([&] { fault = checker.CheckAll(tensors.RunnerFor(kernel), /*deeply=*/true); }),
              "no error");
    EXPECT_EQ(fault, std::nullopt);
  }

  void VerifyRandomSchedules(Checker& checker, const Program& program, int64_t count) {
    for (int64_t i = 0; i < count && !HasFailure(); ++i) {
      const Target target = RandomTarget();
      Verify(checker, program, target,
             ScheduleBy(i == 0 ? ChoosePreferred : ChooseAtRandom(random_), program, target));
    }
  }

  // Replaces each `?` with a size from 1 to 40.
  std::string AwkwardShape(const std::string& pattern) {
    std::string text;
    for (const char c : pattern) text += c == '?' ? std::to_string(1 + random_() % 40) : std::string(1, c);
    return text;
  }

  const int64_t rounds_ = Setting("HONE_TEST_ROUNDS", 1);
  std::mt19937_64 random_{static_cast<uint64_t>(Setting("HONE_TEST_SEED", 1))};
};

TEST_P(Property, BuiltinsOnAwkwardShapes) {
  const std::vector<std::string> types = {" T=f32", " T=f32", " T=f64", " T=bf16", " T=f16"};
  for (int64_t round = 0; round < 2 * rounds_; ++round) {
    for (const std::string pattern : {"matmul M=? N=1? K=1?",
                                      "matmul M=1 N=3 K=1?",
                                      "linear M=? N=1? K=?",
                                      "linear_gelu M=? N=? K=?",
                                      "linear_i8 M=? N=? K=1?",
                                      "linear M=? N=1? K=? T=bf16",
                                      "matmul M=? N=? K=1? T=bf16",
                                      "batch_matmul B=3 M=? N=? K=?",
                                      "conv2d N=2 H=? W=? C=5 K=? R=3 S=3 padding=1",
                                      "conv2d N=1 H=9 W=1? C=3 K=? R=7 S=7 padding=3 stride=2",
                                      "conv2d N=2 H=5 W=? C=? K=? R=1 S=1",
                                      "depthwise_conv2d N=1 H=? W=? C=? R=3 S=5 padding=2",
                                      "max_pool2d N=2 H=? W=? C=? R=3 S=3 padding=1 stride=2",
                                      "softmax M=? N=1?",
                                      "layer_norm M=? N=1?",
                                      "rms_norm M=2 N=1?",
                                      "transpose M=1? N=?",
                                      "attention B=2 L=? S=? D=?",
                                      "attention B=3 L=? S=? D=8 causal=1",
                                      "stencil2d H=1? W=1?",
                                      "pairwise_distance M=? N=? K=?"}) {
      std::string text = AwkwardShape(pattern);
      if (!pattern.starts_with("linear_i8") && !pattern.ends_with("bf16"))
        text += types[random_() % types.size()];
      SCOPED_TRACE(current_kernel = text);
      const Program program = ParseWorkload(text).program;
      Checker checker(program, random_());
      VerifyRandomSchedules(checker, program, 5);
    }
  }
}

// Forces the knobs that `forced` names, and draws the rest.
Chooser RandomBut(const Point& forced, std::mt19937_64& random) {
  return [&forced, &random](const Knob& knob) {
    return std::ranges::count(forced, knob.name, &Choice::knob) > 0 ? Follow(forced)(knob)
                                                                    : ChooseAtRandom(random)(knob);
  };
}

TEST_P(Property, OnlineReductions) {
  const std::string sources = R"(
    kernel scaled(x: f32[M, N]) -> (y: f32[M]) {
      top[m] = max[n](9 * x[m, n])
      y[m] = top[m] + log(sum[n](exp(9 * x[m, n] - top[m])))
    }
    kernel normalised_first(x: f64[M, N], v: f64[N, 5]) -> (y: f64[M, 5]) {
      top[m] = max[n](x[m, n])
      e[m, n] = exp(x[m, n] - top[m])
      p[m, n] = e[m, n] / sum[i](e[m, i])
      y[m, j] = sum[n](p[m, n] * v[n, j])
    }
    # The first steps of a row, and all of the first rows, are masked.
    kernel masked(x: f32[M, N]) -> (y: f32[M]) {
      s[m, n] = select(n >= N + 80 - 20 * m, x[m, n], -inf)
      top[m] = max[n](s[m, n])
      y[m] = sum[n](exp(s[m, n] - top[m]) * x[m, n])
    })";
  const Scratch folder;
  const std::string file = folder.Write("online.hone", sources);
  const Point forced = {{"online", 1}};
  for (int64_t round = 0; round < rounds_; ++round) {
    for (const std::string& text :
         {AwkwardShape("attention B=2 L=1? S=3? D=7"),
          AwkwardShape("attention B=1 L=1? S=1? D=20 causal=1 T=f16"),
          file + AwkwardShape(":scaled M=2? N=9?"), file + AwkwardShape(":normalised_first M=1? N=5?"),
          file + AwkwardShape(":masked M=2? N=3?")}) {
      SCOPED_TRACE(current_kernel = text);
      const Program program = ParseWorkload(text).program;
      Checker checker(program, random_());
      for (int i = 0; i < 4 && !HasFailure(); ++i) {
        const Target target = RandomTarget();
        const Schedule schedule =
            ScheduleBy(i == 0 ? Follow(forced) : RandomBut(forced, random_), program, target);
        EXPECT_EQ(ApplySchedule(program, target, schedule).groups.size(), 1U);
        EXPECT_EQ(schedule.rewrites.online.size(), 1U);
        Verify(checker, program, target, schedule);
      }
    }
  }
}

// The rewrites and forms that the schedule uses.
std::vector<std::string> FormsOf(const Program& program, const Target& target, const Schedule& schedule) {
  const Rewrites& rewrites = schedule.rewrites;
  const bool grouped =
      std::ranges::any_of(schedule.stages, [](const auto& stage) { return stage.host >= 0; });
  const LoweredKernel lowered = Lower(program, target, schedule);
  std::vector<std::string> forms;
  if (!rewrites.inlined.empty()) forms.emplace_back("inlined");
  if (!rewrites.online.empty()) forms.emplace_back("online");
  if (!rewrites.split_reductions.empty()) forms.emplace_back("split");
  if (!rewrites.fused_axes.empty()) forms.emplace_back("fused");
  if (grouped && rewrites.online.empty()) forms.emplace_back("grouped");
  if (std::ranges::count(lowered.functions[0].buffers, "blocks", &ir::Buffer::name) > 0)
    forms.emplace_back("blocks");
  return forms;
}

// Each kernel runs under its default schedule, a random one, and one borrowed from other sizes and hardware.
TEST_P(Property, RandomKernels) {
  const int64_t wanted = 100 * rounds_;
  std::map<std::string, int> default_forms;
  std::map<std::string, int> all_forms;
  int64_t drawn = 0;
  int64_t checked = 0;
  for (; checked < wanted && !HasFailure(); ++drawn) {
    const DrawnKernel kernel = DrawKernel(random_);
    SCOPED_TRACE(current_kernel = kernel.source + kernel.sizes);
    Program program;
    const std::string refusal = ErrorOf([&] { program = FromSource(kernel.source, kernel.sizes).program; });
    if (refusal.find("too large to be exact") != std::string::npos) continue;
    ASSERT_EQ(refusal, "no error");
    if (CheckableShare(program, DrawSample(program, SampleKind::kRandom, drawn)) < 0.5) continue;
    ++checked;
    const auto lender = MakeSpace(FromSource(kernel.source, kernel.other_sizes).program, RandomTarget());
    const Point borrowed = Departures(*lender, Realize(*lender, ChooseAtRandom(random_))->point);

    Checker checker(program, drawn);
    const std::vector<Chooser> choosers = {ChoosePreferred, ChooseAtRandom(random_), Follow(borrowed)};
    for (const Chooser& choose : choosers) {
      const Target target = RandomTarget();
      const Schedule schedule = ScheduleBy(choose, program, target);
      Verify(checker, program, target, schedule);
      for (const std::string& form : FormsOf(program, target, schedule)) {
        ++all_forms[form];
        if (&choose == choosers.data()) ++default_forms[form];
      }
    }
  }
  fmt::print("{} of {} kernels could be checked; forms under defaults {}, and in all {}\n", checked, drawn,
             default_forms, all_forms);
  EXPECT_LT(drawn, wanted + wanted / 4);
  for (const char* form : {"inlined", "online", "split", "fused", "grouped"})
    EXPECT_GT(default_forms[form], 0) << form;
  // A GPU has so many threads that at these sizes its defaults need no blocks.
  EXPECT_GT((RandomTarget().IsGpu() ? all_forms : default_forms)["blocks"], 0);
}

// A stored schedule can be anything. Whatever the legality rules let through must be right.
TEST_P(Property, CorruptedSchedulesAreRefusedOrRight) {
  int accepted = 0;
  int refused = 0;
  for (const char* text : {"linear M=21 N=50 K=37", "matmul M=20 N=24 K=40 T=f16",
                           "attention B=2 L=13 S=18 D=9", "conv2d N=1 H=6 W=9 C=4 K=20 R=3 S=3 padding=1"}) {
    const Program program = ParseWorkload(text).program;
    SCOPED_TRACE(current_kernel = text);
    const Target target = RandomTarget();
    const auto space = MakeSpace(program, target);
    Checker checker(program, 0);
    for (int64_t round = 0; round < 60 * rounds_ && !HasFailure(); ++round) {
      std::string json;
      space->Walk(ChooseAtRandom(random_), &json);
      const size_t digit = json.find_first_of("0123456789", random_() % (json.size() - 2));
      json.replace(digit, 1, std::to_string(static_cast<int>(random_() % 10) - 1));
      Schedule schedule;
      try {
        ApplySchedule(program, target, schedule = ScheduleFromJson(json));
      } catch (const Error&) {
        ++refused;
        continue;
      }
      ++accepted;
      Verify(checker, program, target, schedule);
    }
  }
  EXPECT_GT(accepted, 10);
  EXPECT_GT(refused, 10);
}

INSTANTIATE_TEST_SUITE_P(On, Property, testing::Values("cpu", "neon", "emulator", "cuda"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace hone
