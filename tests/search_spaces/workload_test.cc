#include "runtime/hardware.h"
#include "search_spaces/suite.h"
#include "tests/fixtures/expect.h"
#include "tests/fixtures/scratch.h"

namespace hone {
namespace {

constexpr const char* kTwoKernels =
    "kernel first(x: f32[N]) -> (y: f32[N]) { y[i] = x[i] }\nkernel second(x: f32[N]) -> (y: f32[N]) { y[i] "
    "= -x[i] }\n";

TEST(Workload, BadOnesNameTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "the workload is empty"},
      {"matmull M=1", "did you mean 'matmul'?"},
      {"matmul M=1 N=1", "needs a value for K"},
      {"matmul m=1 N=1 K=1", "no size or parameter 'm'"},
      {"matmul M=-1 N=1 K=1", "M=-1: a size is a whole number"},
      {"matmul M=1.5 N=1 K=1", "M=1.5: a size is a whole number"},
      {"matmul M=99999999999999999999 N=1 K=1", "a size is a whole number"},
      {"matmul M=2000000000 N=1 K=2000000000", "limit of 1 TiB"},
      {"matmul M=1 M=2 N=1 K=1", "M is given twice"},
      {"matmul M=1 N=1 K=1 T=f8", "T must be f32, f64"},
      {"matmul 512", "expected NAME=VALUE"},
      {"conv2d N=1 H=2 W=2 C=1 K=1 R=7 S=7", "this extent is -4"},
      {"conv2d N=1 H=8 W=8 C=1 K=1 R=1 S=1 stride=0", "division by zero"},
      {"missing.hone N=1", "cannot read missing.hone: No such file"},
      {"/dev/zero", "larger than the limit of 1 MiB"},
  };
  for (const auto& [text, message] : cases)
    EXPECT_THAT(ErrorOf([&text = text] { ParseWorkload(text); }), HasSubstr(message)) << text;
}

TEST(Workload, NamesOneKernelOfAFile) {
  const Scratch folder;
  const std::string file = QuoteWord(folder.Write("it's mine.hone", kTwoKernels));
  const Workload second = ParseWorkload(file + ":second N=4");
  EXPECT_NE(ParseWorkload(file + ":first N=4").id, second.id);
  EXPECT_EQ(ParseWorkload(second.spec.text).id, second.id);
  EXPECT_THAT(ErrorOf([&] { ParseWorkload(file + " N=4"); }),
              HasSubstr("holds several kernels (first, second)"));
  EXPECT_THAT(ErrorOf([&] { ParseWorkload(file + ":third N=4"); }), HasSubstr("has no kernel 'third'"));
}

TEST(Suite, ExpandsListsAddsWeightsAndFindsFilesBesideIt) {
  const Scratch folder;
  folder.Write("sub/two.hone", kTwoKernels);
  const Suite suite =
      ReadSuites({folder.Write("sub/a.suite",
                               "\xEF\xBB\xBF# comment\r\nmatmul M=1, 8 N = 2 K=3,4 weight=12  # why\r\n\r\n"
                               "\ttwo.hone:second N=5\rmatmul K=3 N=2 M=1")});
  std::vector<std::string> texts;
  for (const SuiteEntry& entry : suite)
    texts.push_back(fmt::format("{} x{:.0f}", entry.workload.spec.text, entry.weight));
  EXPECT_THAT(texts, testing::ElementsAre("matmul M=1 N=2 K=3 x13", "matmul M=1 N=2 K=4 x12",
                                          "matmul M=8 N=2 K=3 x12", "matmul M=8 N=2 K=4 x12",
                                          folder / "sub/two.hone:second N=5 x1"));
}

TEST(Suite, BadOnesNameTheLine) {
  const Scratch folder;
  const auto error = [&](const std::string& text) {
    return ErrorOf([&] { ReadSuites({folder.Write("a.suite", text)}); });
  };
  EXPECT_THAT(error("\nmatmul M=1 N=1"), HasSubstr("a.suite:2: matmul needs a value for K"));
  EXPECT_THAT(error("transpose M=1 N=1 weight=0"), HasSubstr("a weight is a positive number"));
  EXPECT_THAT(error("transpose M=1,024 N=1"), HasSubstr("no thousands separator"));
  EXPECT_THAT(error("transpose M=1, N=1"), HasSubstr("separate settings with spaces"));
  EXPECT_THAT(error("# nothing"), HasSubstr("lists no workload"));
  EXPECT_THAT(error(std::string("\xFF\xFEm\0a\0", 6)), HasSubstr("save it as UTF-8"));
  const std::string ten = "=1,2,3,4,5,6,7,8,9,10 ";
  EXPECT_THAT(error("conv2d N" + ten + "H" + ten + "W" + ten + "C" + ten + "K" + ten),
              HasSubstr("at most 10000 workloads"));
}

TEST(Target, ReadsOptionsAndRefusesBadOnes) {
  const Target target = HostTarget("cpu, threads=3,cache=cold");
  EXPECT_EQ(target.threads, 3);
  EXPECT_EQ(ToString(HostTarget(ToString(target))), ToString(target));
  EXPECT_THAT(ErrorOf([] { HostTarget("tpu"); }), HasSubstr("unknown target 'tpu'"));
  EXPECT_THAT(ErrorOf([] { HostTarget("cpu,threads=0"); }), HasSubstr("from 1 to 1024"));
  EXPECT_THAT(ErrorOf([] { HostTarget("cpu,isa=mmx"); }), HasSubstr("isa=mmx is not available"));
  EXPECT_THAT(ErrorOf([] { HostTarget("cpu,thread=1"); }), HasSubstr("unknown target option 'thread=1'"));
}

TEST(Workload, AQuotedWordNeverJoinsItsNeighbours) {
  const std::vector<std::string> words = {"p.json", "Q=", "X=1,", "Y=2", "=3"};
  std::string text;
  for (const std::string& word : words) text += QuoteWord(word) + " ";
  EXPECT_EQ(SplitWords(text), words);
}

}  // namespace
}  // namespace hone
