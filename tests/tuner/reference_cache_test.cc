#include "tuner/measure/reference_cache.h"

#include <sys/mman.h>

#include "results/files.h"
#include "runtime/hardware.h"
#include "search_spaces/schedule_space.h"
#include "tests/fixtures/expect.h"
#include "tuner/measure/checker.h"

namespace hone {
namespace {

class KeptReferences : public testing::Test {
 protected:
  off_t FileBytes() const { return lseek(file_.get(), 0, SEEK_END); }

  FileDescriptor file_{memfd_create("references", MFD_CLOEXEC)};
};

TEST_F(KeptReferences, OnlyWhatIsCostlyAndFitsIsKept) {
  const ReferenceCache cache(file_.get(), 1000);
  cache.Keep("first", {"a", "", "bc"}, 1);
  cache.Keep("cheap", {"a"}, 0);
  cache.Keep("large", {std::string(1000, 'x')}, 1);
  cache.Keep("last", {"d"}, 1);
  EXPECT_EQ(cache.Find("first"), (std::vector<std::string>{"a", "", "bc"}));
  EXPECT_EQ(cache.Find("last"), std::vector<std::string>{"d"});
  EXPECT_FALSE(cache.Find("cheap") || cache.Find("large"));
}

TEST_F(KeptReferences, AKeptSampleIsNotComputedAgainAndStillTellsRightFromWrong) {
  const Program program = ParseWorkload("attention B=1 L=64 S=64 D=2").program;
  const ReferenceCache cache(file_.get(), 1 << 30, /*least_seconds=*/0);
  const Checker first(program, 0, &cache);
  const off_t bytes = FileBytes();
  ASSERT_GT(bytes, 0);

  Checker second(program, 0, &cache);
  EXPECT_EQ(FileBytes(), bytes);
  const Target target = HostTarget("cpu,threads=1");
  KernelCompiler& compiler = KernelCompiler::Shared();
  const LoadedKernel kernel =
      compiler.Load(compiler.Compile(program, target, DefaultSchedule(program, target)));
  EXPECT_EQ(second.Check(second.OnCpu(kernel), SampleKind::kRandom), std::nullopt);
  EXPECT_NE(
      second.Check(second.OnHost([](const Checker::Call&) { return std::nullopt; }), SampleKind::kRandom),
      std::nullopt);

  const Checker other_seed(program, 1, &cache);
  EXPECT_GT(FileBytes(), bytes);
}

}  // namespace
}  // namespace hone
