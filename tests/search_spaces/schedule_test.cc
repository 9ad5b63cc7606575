#include <set>

#include "runtime/hardware.h"
#include "search_spaces/legality.h"
#include "search_spaces/schedule_space.h"
#include "tests/fixtures/expect.h"
#include "tests/fixtures/kernels.h"

namespace hone {
namespace {

TEST(Space, EveryWalkGivesALegalScheduleThatSurvivesJson) {
  std::mt19937_64 random(2);
  for (const char* text :
       {"matmul M=1000 N=999 K=1001", "matmul M=1 N=7 K=100000", "attention B=3 L=500 S=257 D=64 causal=1",
        "layer_norm M=7 N=70000 T=bf16", "conv2d N=2 H=224 W=224 C=3 K=64 R=7 S=7 stride=2 padding=3",
        "linear_gelu M=128 N=3072 K=768 T=f64", "transpose M=1 N=1"}) {
    const Program program = ParseWorkload(text).program;
    for (const char* threads :
         {"cpu,threads=1", "cpu,threads=7", "cpu,threads=192", "emulator", "emulator,arch=sm_86"}) {
      const Target target = HostTarget(threads);
      const auto space = MakeSpace(program, target);
      for (int walk = 0; walk < 40; ++walk) {
        Schedule schedule;
        space->Build(walk == 0 ? ChoosePreferred : ChooseAtRandom(random), schedule);
        ASSERT_EQ(ErrorOf([&] { ApplySchedule(program, target, schedule); }), "no error")
            << text << threads << ToJson(schedule);
        ASSERT_EQ(ScheduleFromJson(ToJson(schedule)), schedule);
      }
    }
  }
}

TEST(Space, CountsSmallSpacesExactlyAndEstimatesLargeOnes) {
  const Target target = HostTarget("cpu,threads=1");
  const auto small = MakeSpace(ParseWorkload("matmul M=4 N=16 K=4").program, target);
  std::set<Point> points;
  std::mt19937_64 random(3);
  for (int walk = 0; walk < 20'000; ++walk) {
    Point point;
    small->Walk(Recording(ChooseAtRandom(random), point), nullptr);
    points.insert(point);
  }
  EXPECT_TRUE(small->Size().exact);
  EXPECT_EQ(small->Size().points, points.size());
  const auto large = MakeSpace(ParseWorkload("attention B=12 L=512 S=512 D=64").program, target);
  EXPECT_FALSE(large->Size().exact);
  EXPECT_GT(large->Size().points, 1e9);
}

TEST(Schedule, MalformedAndIllegalOnesAreRefused) {
  const Program program = ParseWorkload("matmul M=64 N=64 K=64").program;
  const auto error = [&](const std::string& stage) {
    return ErrorOf([&] {
      ApplySchedule(program, HostTarget("cpu"),
                    ScheduleFromJson(R"({"version":1,"stages":[{)" + stage + "}]}"));
    });
  };
  const auto level = [](const char* binding, const char* sizes) {
    return fmt::format(R"({{"binding":"{}","order":[0,1,2],"sizes":[{}]}})", binding, sizes);
  };
  const std::string scalar = R"("levels":[)" + level("unrolled", "1,1,1") + "]";
  EXPECT_EQ(error(scalar), "no error");
  EXPECT_THAT(error(scalar + R"(,"colour":1)"), HasSubstr("unknown field 'colour'"));
  EXPECT_THAT(error(scalar + R"(,"lanes":"many")"), HasSubstr("malformed"));
  EXPECT_THAT(error(scalar + R"(,"lanes":4096,"vector_axis":1)"), HasSubstr("fits the target's vectors"));
  EXPECT_THAT(error(scalar + R"(,"stagings":[{"operand":1,"memory":"constant","level":0}])"),
              HasSubstr("only a const input"));
  EXPECT_THAT(error(R"("levels":[)" + level("unrolled", "64,64,64") + "]"), HasSubstr("too large"));
  EXPECT_THAT(
      error(R"("levels":[)" + level("cpu_thread", "64,64,8") + "," + level("unrolled", "1,1,1") + "]"),
      HasSubstr("do not share a reduction"));
  EXPECT_THAT(error(R"("levels":[)" + level("serial", "7,64,64") + "," + level("unrolled", "2,1,1") + "]"),
              HasSubstr("multiple of the register tile"));
  EXPECT_THAT(ErrorOf([] { ScheduleFromJson(R"({"version":9})"); }), HasSubstr("has version 9"));
  EXPECT_THAT(ErrorOf([] { ScheduleFromJson(std::string(100'000, '[')); }), HasSubstr("nested too deeply"));
}

}  // namespace
}  // namespace hone
