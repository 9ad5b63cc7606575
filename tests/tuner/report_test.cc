#include "results/database.h"
#include "runtime/hardware.h"
#include "tests/fixtures/commands.h"
#include "tuner/report/knob_effects.h"

namespace hone {
namespace {

using Report = CommandTest;

TEST(KnobEffects, RankKnobsByTheVarianceTheyExplain) {
  std::vector<Trial> trials;
  for (int i = 0; i < 64; ++i) {
    const Point point = {{"idle", i % 4}, {"slight", i / 4 % 2}, {"strong", i / 8 % 4}, {"unique", i}};
    trials.push_back(
        {{point, ""}, {.time_ns = (100.0 + 30 * point[1].value) * (1 + std::abs(point[2].value - 2))}});
  }
  const std::vector<KnobEffect> effects = KnobEffects(trials);
  ASSERT_EQ(effects.size(), 2);
  EXPECT_EQ(effects[0].knob, "strong");
  EXPECT_EQ(effects[0].best_value, 2);
  EXPECT_NEAR(effects[0].share + effects[1].share, 1, 0.05);
}

TEST_F(Report, ABrowserShowsEverySectionAndUsersNamesStayText) {
  const std::string hostile = "<img src=x onerror=alert(1)>\"'&amp;";
  folder_.Write("<img src=x>.hone", "kernel k(x: f32[M, N]) -> (y: f32[M]) { y[i] = sum[j](x[i, j]) }");
  Succeed("tune '<img src=x>.hone' M=64 N=64,128 --trials 12");
  const Workload failed = ParseWorkload("matmul M=4 N=4 K=4");
  Database(folder_ / "hone.db", sql::Access::kWrite)
      .Record({failed, HostTarget("cpu"), hostile},
              std::vector{Trial{{}, {Outcome::kCrashed, Phase::kCheck, hostile}}});
  Succeed("report -o report.html");
  EXPECT_THAT(ReadFile(folder_ / "report.html"),
              testing::Not(testing::ContainsRegex("<img|<script|<link|https?:")));
  EXPECT_THAT(Refusal("report -o hone.db"), HasSubstr("would overwrite a database"));

  if (std::string_view(HONE_CHROMIUM).empty()) GTEST_SKIP() << "there is no chromium";
  const std::string page =
      Child({"/usr/bin/env", HONE_CHROMIUM, "--headless", "--no-sandbox", "--disable-gpu",
             "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
             "--user-data-dir=" + folder_ / "profile", "--dump-dom", "file://" + folder_ / "report.html"},
            folder_.path())
          .Wait()
          .out;
  for (const char* part :
       {"&lt;img src=x onerror=alert(1)&gt;\"'&amp;amp;", "crashed, in the check phase", "2 of 3",
        "K=4 (no champion)", "aria-label=\"GFLOP/s against operations for each byte\"",
        "aria-label=\"time against trial\""}) {
    EXPECT_THAT(page, HasSubstr(part));
  }
  EXPECT_THAT(page, testing::Not(testing::ContainsRegex("<img|nan|\"inf")));
}

}  // namespace
}  // namespace hone
