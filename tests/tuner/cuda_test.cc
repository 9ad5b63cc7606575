// The CUDA runtime and the tuner on it, against tests/fake_cuda.
#include <dlfcn.h>

#include "hone/hone.hpp"
#include "runtime/gpu/cuda_api.h"
#include "runtime/hardware.h"
#include "runtime/kernel.h"
#include "search_spaces/schedule_space.h"
#include "tests/fixtures/expect.h"
#include "tests/fixtures/faults.h"
#include "tests/fixtures/scratch.h"
#include "tests/fixtures/spaces.h"

#if __has_include(<cuda.h>)
#include <cuda.h>
#endif

namespace hone {
namespace {

class FakeCuda : public testing::Test {
 protected:
  void SetUp() override {
    const char* path = std::getenv("LD_LIBRARY_PATH");
    library_path_ = path != nullptr ? path : "";
    setenv("LD_LIBRARY_PATH", (HONE_FAKE_CUDA_FOLDER ":" + library_path_).c_str(), 1);
  }

  void TearDown() override {
    setenv("LD_LIBRARY_PATH", library_path_.c_str(), 1);
    unsetenv("HONE_FAKE_CUDA");
  }

  TuneResult Tune(const std::vector<std::string>& schedules, const std::string& target = "cuda") {
    Supervisor supervisor(FaultyWorkerOptions());
    target_ = supervisor.ResolveAndLock(target);
    ListSpace space(schedules);
    return TuneWorkload({.context = {FaultyWorkload(), target_, "test"},
                         .space = space,
                         .options = {.strategy = "exhaustive"}},
                        supervisor, database_);
  }

  std::vector<std::string> Failures() {
    std::vector<std::string> failures;
    for (const auto& [candidate, measurement, job] : database_.Trials({FaultyWorkload(), target_, "test"})) {
      if (measurement.Failed()) failures.push_back(candidate.schedule + ": " + measurement.detail);
    }
    return failures;
  }

  // Loading a driver cannot be undone, so a test that loads the fake runs in a process of its own.
  static void InFreshProcess(const std::function<void(void* driver)>& body) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    const auto run = [&] {
      body(dlopen(HONE_FAKE_CUDA_FOLDER "/libcuda.so.1", RTLD_NOW));
      _exit(HasFailure() ? 1 : 0);
    };
    EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
  }

  Scratch folder_;
  Database database_{folder_ / "hone.db", sql::Access::kWrite};
  Target target_;
  std::string library_path_;
};

TEST_F(FakeCuda, D1_AnIllegalAccessCostsOneTrial) {
  std::vector<std::string> schedules = Numbered("takes:300", 10);
  schedules.insert(schedules.begin() + 2, {"illegal:0", "overruns:0"});
  schedules.insert(schedules.begin() + 9, "llvm_abort:0");
  const TuneResult result = Tune(schedules);
  EXPECT_EQ(result.trials, 13);
  EXPECT_NE(result.status, Status::kFailed);
  EXPECT_THAT(Failures(),
              testing::UnorderedElementsAre(
                  testing::ContainsRegex("^illegal:0: .*CUDA_ERROR_ILLEGAL_ADDRESS"),
                  HasSubstr("overruns:0: it wrote outside 'y'"), HasSubstr("llvm_abort:0: signal 6")));
}

TEST_F(FakeCuda, D1_IfAKnownGoodKernelFailsTooTheDeviceIsBlamed) {
  setenv("HONE_FAKE_CUDA", ("breaks:" + folder_ / "broken").c_str(), 1);
  const TuneResult result = Tune({"illegal:0"});
  EXPECT_EQ(result.status, Status::kFailed);
  EXPECT_THAT(result.message, HasSubstr("the device is at fault"));
  EXPECT_THAT(Failures(), testing::IsEmpty());
}

TEST_F(FakeCuda, D2_AProgramThatUsesCudaCanTuneAndKeepsItsContext) {
  InFreshProcess([&](void* driver) {
    int own_context = 0;
    cuda::Handle stream = nullptr;
    cuda::Driver().CtxPushCurrent(&own_context);
    cuda::Driver().StreamCreate(&stream, 0);
    EXPECT_EQ(Tune({"takes:2000"}).status, Status::kKept);

    const std::string file = folder_.Write("k.hone", FaultyWorkload().spec.source.text);
    const CompiledKernel kernel = Library().Compile(QuoteWord(file) + " N=1000", "cuda");
    std::vector<float> x(1001, 3);
    std::vector<float> y(1001);
    // Captured, and with pointers that are only aligned to their element.
    cuda::Handle graph = nullptr;
    cuda::Driver().StreamBeginCapture(stream, 0);
    kernel.Run(std::array<void*, 2>{&x[1], &y[1]}.data(), stream);
    cuda::Driver().StreamEndCapture(stream, &graph);
    EXPECT_EQ(y[1000], 0);
    cuda::Driver().GraphLaunch(graph, stream);
    EXPECT_EQ(y[1000], 6);

    std::array<void*, 2> launched{};
    reinterpret_cast<void (*)(void**, void**)>(dlsym(driver, "FakeLastLaunch"))(launched.data(),
                                                                                &launched[1]);
    EXPECT_THAT(launched, testing::ElementsAre(&own_context, stream));
    std::filesystem::remove_all(folder_.path());
  });
}

TEST_F(FakeCuda, LargeSharedMemoryIsOptedIntoAndNoContextIsLeftCurrent) {
  InFreshProcess([&](void* /*driver*/) {
    const Target target = HostTarget("cuda");
    const Program& program = FaultyWorkload().program;
    KernelObject object = KernelCompiler::Shared().Compile(program, target, DefaultSchedule(program, target));
    object.shared_bytes[0] = 100 << 10;
    std::vector<float> x(1000, 1);
    std::vector<float> y(1000);
    GpuKernel(OpenGpu(target), LoadCode(program, object))
        .Run(std::array<void*, 2>{x.data(), y.data()}.data(), nullptr, nullptr, nullptr);
    EXPECT_EQ(y[999], 2);
    cuda::Handle current = &x;
    cuda::Driver().CtxGetCurrent(&current);
    EXPECT_EQ(current, nullptr);
    std::filesystem::remove_all(folder_.path());
  });
}

TEST_F(FakeCuda, D3_SetUpErrorsHaveTheirOwnMessagesAndStoreNoFailure) {
  const auto expect = [&](const char* mode, const std::string& target, const char* message) {
    setenv("HONE_FAKE_CUDA", mode, 1);
    const Exit exit = RunHone(folder_, "tune transpose M=8 N=8 --trials 2 --target " + target);
    EXPECT_EQ(exit.code, 2) << mode;
    EXPECT_THAT(exit.err, HasSubstr(message));
  };
  expect("stub", "cuda", "the CUDA toolkit's stub");
  expect("no_device", "cuda", "finds no CUDA device");
  expect("old", "cuda", "too old for hone's PTX");
  expect("", "cuda,device=1", "no CUDA device 1");
  // An empty file stands in front of any real driver.
  setenv("LD_LIBRARY_PATH", (folder_.path().string() + ":" + library_path_).c_str(), 1);
  folder_.Write("libcuda.so.1", "");
  expect("", "cuda", "needs NVIDIA's driver");
  EXPECT_THAT(RunHone(folder_, "run transpose M=1 N=1 --target cuda --in x=x.npy --out y=y.npy").err,
              HasSubstr("needs NVIDIA's driver"));
  EXPECT_EQ(
      sql::Connection(folder_ / "hone.db", sql::Access::kRead, 0).Integer("SELECT count(*) FROM trials"), 0);
}

// Each launch costs the fake's host 5 us, and its flush takes 50.
TEST_F(FakeCuda, D4_LaunchesAndFlushesDoNotHideATwoMicrosecondKernel) {
  const TuneResult warm = Tune({"takes:2400", "takes:2000"});
  EXPECT_EQ(warm.schedule, "takes:2000");
  EXPECT_NEAR(warm.best_ns, 2000, 50);
  EXPECT_NEAR(warm.default_ns, 2400, 50);
  EXPECT_NEAR(Tune({"takes:2000"}, "cuda,cache=cold").best_ns, 2000, 500);
}

TEST(CudaApi, AgreesWithTheToolkitsHeader) {
#if __has_include(<cuda.h>)
  using Pairs = std::vector<std::pair<int, int>>;
  for (const auto& [ours, theirs] :
       Pairs{{cuda::kStubLibrary, CUDA_ERROR_STUB_LIBRARY},
             {cuda::kNoDevice, CUDA_ERROR_NO_DEVICE},
             {cuda::kUnsupportedPtxVersion, CUDA_ERROR_UNSUPPORTED_PTX_VERSION},
             {cuda::kMultiprocessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
             {cuda::kL2CacheSize, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE},
             {cuda::kComputeCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
             {cuda::kComputeCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
             {cuda::kMaxSharedMemoryPerBlockOptIn, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN},
             {cuda::kMaxDynamicSharedSizeBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES},
             {cuda::kJitErrorLogBuffer, CU_JIT_ERROR_LOG_BUFFER},
             {cuda::kJitErrorLogBufferSizeBytes, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES},
             {cuda::kJitInputPtx, CU_JIT_INPUT_PTX},
             {cuda::kStreamNonBlocking, CU_STREAM_NON_BLOCKING},
             {cuda::kCaptureModeThreadLocal, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL},
             {cuda::kPoolReleaseThreshold, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD},
             {cuda::PoolProperties().allocation_type, CU_MEM_ALLOCATION_TYPE_PINNED},
             {cuda::PoolProperties().location_type, CU_MEM_LOCATION_TYPE_DEVICE},
             {sizeof(cuda::PoolProperties), sizeof(CUmemPoolProps)},
             {offsetof(cuda::PoolProperties, device), offsetof(CUmemPoolProps, location.id)}}) {
    EXPECT_EQ(ours, theirs);
  }
  const auto sizes = []<typename... Parameters>(std::type_identity<void(Parameters...)>) {
    return std::vector<size_t>{sizeof(Parameters)...};
  };
  const auto theirs = [&]<typename... Parameters>(CUresult (*)(Parameters...)) {
    return sizes(std::type_identity<void(Parameters...)>());
  };
#define HONE_COMPARE(name, ...) \
  EXPECT_EQ(sizes(std::type_identity<void(__VA_ARGS__)>()), theirs(decltype (&cu##name)())) << #name;
  using namespace cuda;  // NOLINT(google-build-using-namespace)
  HONE_CUDA_FUNCTIONS(HONE_COMPARE)
#else
  GTEST_SKIP() << "there is no CUDA toolkit";
#endif
}

}  // namespace
}  // namespace hone
