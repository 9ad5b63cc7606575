#include "results/extract/extraction.h"
#include "tests/fixtures/expect.h"
#include "tests/fixtures/scratch.h"

namespace hone {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

class Benchdnn : public testing::Test {
 protected:
  Extraction Read(const std::string& text, const Settings& settings = {}) {
    return Extract(folder_.Write("shapes", text), settings);
  }
  std::vector<std::string> Workloads(const std::string& text, const Settings& settings = {}) {
    std::vector<std::string> workloads;
    for (const auto& [workload, weight] : Read(text, settings).workloads) workloads.push_back(workload);
    return workloads;
  }

  Scratch folder_;
};

TEST_F(Benchdnn, OptionsApplyToTheDescriptorsAfterThemUntilAReset) {
  EXPECT_THAT(Workloads("ic5oc7 --mb=1,4 --dt=bf16:bf16:bf16 ic5oc7 --reset --cfg=f16f16f16 2x3:3x4"),
              ElementsAre("linear M=2 N=7 K=5", "linear M=1 N=7 K=5 T=bf16", "linear M=4 N=7 K=5 T=bf16",
                          "matmul M=2 N=4 K=3 T=f16"));
  EXPECT_THAT(Workloads("--mb=1,4 --dt=f16,u8:s8:u8 ic5oc7", {{"mb", "9"}, {"T", "f64"}}),
              ElementsAre("linear M=9 N=7 K=5 T=f64"));
  EXPECT_THAT(Workloads("--ip --dt=u8:s8:s32 ic5ih2oc7 --pool mb1ic4ih8kh2sh2"),
              ElementsAre("linear_i8 M=2 N=7 K=20", "max_pool2d N=1 H=8 W=8 C=4 R=2 S=2 stride=2"));
}

TEST_F(Benchdnn, LinesContinueAndFilesInclude) {
  std::filesystem::create_directory(folder_ / "Sets");
  folder_.Write("Sets/Outer", "--batch=inner --dt=f16");
  folder_.Write("Sets/inner", "ic5oc7n\"a b*3\"");
  const Extraction extraction =
      Read("--attr-post-ops=relu,\\\n  add:f32\n--mb=1,\\ # or\n 3 --batch=Sets/Outer 2x3:3x4");
  EXPECT_THAT(extraction.workloads, ElementsAre(Pair("linear M=1 N=7 K=5", 3), Pair("linear M=3 N=7 K=5", 3),
                                                Pair("matmul M=2 N=4 K=3 T=f16", 1)));
  EXPECT_THAT(extraction.left_out, ElementsAre(Pair("the option --attr-post-ops", 1)));
}

TEST_F(Benchdnn, MissingSizesAreDeducedAsItDoes) {
  EXPECT_THAT(
      Workloads("ic3iw9oc4kw3 ic3ih8oc4oh4kh3sh2ph1 ic3id1ih8iw6oc4kd1kh3kw1 ic3id2oc4 ic3ih4oc4oh6kh1ph1"),
      ElementsAre("conv2d N=2 H=1 W=9 C=3 K=4 R=1 S=3",
                  "conv2d N=2 H=8 W=8 C=3 K=4 R=3 S=3 stride=2 padding=1",
                  "conv2d N=2 H=8 W=6 C=3 K=4 R=3 S=1", "linear M=2 N=4 K=24",
                  "conv2d N=2 H=4 W=4 C=3 K=4 R=1 S=1 padding=1"));
  EXPECT_THAT(Workloads("3x1x4x8:3x1x8x16:3x1x4x16"), ElementsAre("batch_matmul B=3 M=4 N=16 K=8"));
}

TEST_F(Benchdnn, WhatNoKernelComputesIsLeftOutByName) {
  for (const auto& [text, reason] : std::map<std::string, std::string>{
           {"3x1x4x8:1x3x8x16", "matmul (a broadcast batch)"},
           {"2x4x8:2x8x16:4x4x16", "matmul (a result of another shape)"},
           {"--grouped=0:2:2+2 4x8:2x8x16", "matmul (--grouped)"},
           {"--dt=s8 4x8:8x16", "matmul (the types s8)"},
           {"--dt=bf16:bf16:f32 4x8:8x16", "matmul (the types bf16:bf16:f32)"},
           {"--dir=BWD_W ic4ih8oc4kh3", "convolution (bwd_w)"},
           {"--deconv ic4ih8oc4kh3", "a problem of --deconv"},
           {"ic16ih8oc4oh16kh4sh2ph1", "convolution (a deconvolution's sizes)"},
           {"ic16ih8oc4oh16kh2sh2", "convolution (a deconvolution's sizes)"},
           {"--pool --alg=avg_np ic4ih8kh2", "pooling (avg_np)"},
           {"--softmax 4x8", "a problem of --softmax"}}) {
    const Extraction extraction = Read(text);
    EXPECT_THAT(extraction.workloads, IsEmpty()) << text;
    EXPECT_THAT(extraction.left_out, ElementsAre(Pair(reason, 1)));
  }
}

TEST_F(Benchdnn, WhatItWouldNotTakeIsRefusedByName) {
  for (const auto& [text, message] : std::map<std::string, std::string>{
           {"\nic4ih8iw8oc4kh3", "shapes:2: the descriptor needs both iw and kw"},
           {"ic4ih8oc4oh8", "both ih and kh"},
           {"ic4ih8oc4kh3sh0", "sh is 0"},
           {"--ip ic4ih8oc4kh3", "has no kh"},
           {"--match=.*fc.* ic4oc4", "--match picks"},
           {"--batch=absent", "cannot read absent"},
           {"--batch=shapes", "includes itself"}})
    EXPECT_THAT(ErrorOf([&] { Read(text); }), HasSubstr(message));
}

}  // namespace
}  // namespace hone
