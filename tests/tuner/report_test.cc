#include "results/database.h"
#include "runtime/hardware.h"
#include "tests/fixtures/commands.h"
#include "tuner/report/knob_effects.h"
#include "tuner/report/paths.h"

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

TEST(Paths, OnlyAbsoluteOnesLoseTheirFolders) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"/home/ann/k.hone:second N=4", "k.hone:second N=4"},
      {"/home/ann/k.hone N=4 T=a/b; /k.hone N=8", "k.hone N=4 T=a/b; k.hone N=8"},
      {QuoteWord("/home/ann's work: 2/k.hone") + " N=4", "'k.hone' N=4"},
      {"In file included from /a b/c/k.c:1:\n/a b/k.h:3:1: error",
       "In file included from k.c:1:\nk.h:3:1: error"},
      {"cannot open \"/a/b c/x.npy\" or /a/y.npy (-I/a/inc)", "cannot open \"x.npy\" or y.npy (-Iinc)"},
      {"BM_Read//tmp/data/x.bin", "BM_Read/x.bin"}};
  for (const auto& [text, shown] : cases) EXPECT_EQ(WithoutAbsolutePaths(text), shown);
  for (const char* text :
       {"kernels/k.hone", "BM_Sort<int>/8/16", "GFLOP/s", "a / b /2", "https://a.org/b/c", "/"})
    EXPECT_EQ(WithoutAbsolutePaths(text), text);
}

TEST_F(Report, ItShowsNoAbsolutePath) {
  const std::string kernel =
      folder_.Write("secret folder/k.hone", "kernel k(x: f32[N]) -> (y: f32[N]) { y[i] = 2 * x[i] }");
  const Workload workload = ParseWorkload(QuoteWord(kernel) + " N=8");
  const Target target = HostTarget("cpu");
  Database database(folder_ / "hone.db", sql::Access::kWrite);
  database.Record({workload, target, "a build"},
                  std::vector{Trial{{}, {Outcome::kRejected, Phase::kCompile, kernel + ":1:2: error"}},
                              Trial{{}, {.time_ns = 1}}});
  database.Crown({workload, target, "a build"}, {.time_ns = 1, .default_ns = 2});
  Succeed(fmt::format("report {} N=8,9 -o report.html", QuoteWord(kernel)));
  const std::string page = ReadFile(folder_ / "report.html");
  EXPECT_THAT(page, testing::AllOf(HasSubstr("k.hone&#39; N=9"), HasSubstr(">k.hone:1:2: error")));
  EXPECT_THAT(page, testing::Not(testing::AnyOf(HasSubstr("secret"), HasSubstr(folder_.path().string()))));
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
