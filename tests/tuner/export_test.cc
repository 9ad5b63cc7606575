#include "runtime/core/cpu_features.h"
#include "runtime/hardware.h"
#include "search_spaces/text.h"
#include "tests/fixtures/commands.h"

namespace hone {
namespace {

class Export : public CommandTest {
 protected:
  // Builds a C program that includes out/kernels.h.
  std::string Build(const std::string& body) {
    folder_.Write("main.c",
                  "#include <stdio.h>\n#include \"out/kernels.h\"\nint main(void) {\n" + body + "\n}\n");
    const Exit exit = Child({HONE_C_COMPILER, "-std=c99", "-Wall", "-Wextra", "-Werror", "main.c", "-Lout",
                             "-lkernels", "-lstdc++", "-lm", "-pthread", "-o", "main"},
                            folder_.path())
                          .Wait();
    EXPECT_EQ(exit.code, 0) << exit.err;
    return folder_ / "main";
  }

  static constexpr const char* kCreateFirst = R"(
      hone_exported* kernel;
      if (hone_exported_create(kernels_all()[0], NULL, &kernel) != 0) return puts(hone_exported_error()) < 0;)";
};

TEST_F(Export, KernelsRunInACProgramWithNoLlvm) {
  folder_.Write("odd */ \" name.hone",
                "kernel k(int: f32, stream: f16[N]) -> (class: f32[N]) { class[i] = int * exp(stream[i]) }");
  folder_.Write("a.suite", "linear M=96 N=96 K=96\nsoftmax M=2 N=4\n'odd */ \" name.hone' N=2\n");
  Succeed("tune linear M=96 N=96 K=96 --trials 6");
  const Json kernels = Succeed("export a.suite -o out")["kernels"];
  EXPECT_EQ(kernels[0]["match"], "exact");
  EXPECT_EQ(kernels[1]["symbol"], "kernels_softmax_M2_N4");
  const std::string program = Build(R"(
      static float ones[96 * 96], y[96 * 96], shares[8];
      hone_exported *linear, *softmax;
      for (int i = 0; i < 96 * 96; ++i) ones[i] = 1;
      if (kernels_linear_M96_N96_K96_create(ones, NULL, &linear) == 0) return 1;
      if (kernels_linear_M96_N96_K96_create(ones, ones, &linear) || kernels_softmax_M2_N4_create(&softmax)) return 2;
      if (kernels_linear_M96_N96_K96_run(linear, ones, y, NULL) || kernels_softmax_M2_N4_run(softmax, ones, shares, NULL)) return 3;
      printf("%g %g %g %s", y[0], y[96 * 96 - 1], shares[7], kernels_all()[2]->workload);
      hone_exported_release(linear);
      hone_exported_release(softmax);)");
  EXPECT_EQ(Child({program}, folder_.path()).Wait().out, "97 97 0.25  \" name N=2");
  EXPECT_THAT(Child({HONE_NM, "-C", program}, folder_.path()).Wait().out, testing::Not(HasSubstr("llvm::")));
  const Exit libraries = Child({"/usr/bin/env", "LD_TRACE_LOADED_OBJECTS=1", program}, folder_.path()).Wait();
  EXPECT_THAT(
      libraries.out,
      testing::AllOf(HasSubstr("libc.so"), testing::Not(testing::ContainsRegex("LLVM|hone|sqlite|tbb|fmt"))));
  EXPECT_THAT(Refusal("export a.suite -o out --name 'a b'"), HasSubstr("C identifier"));
}

TEST_F(Export, CodeSaysWhenTheMachineLacksItsInstructions) {
  EXPECT_EQ(MissingCpuFeatures(Join(HostHardware().features, ",")), "");
  if (std::string_view(HONE_QEMU_X86).empty() || std::ranges::count(HostHardware().features, "avx2") == 0)
    GTEST_SKIP() << "it needs AVX2, and qemu-x86_64 to hide it";
  Succeed("export transpose M=8 N=8 -o out");
  EXPECT_THAT(Child({HONE_QEMU_X86, "-cpu", "Nehalem", Build(kCreateFirst)}, folder_.path()).Wait().out,
              testing::ContainsRegex(
                  "transpose M=8 N=8 was exported for a processor with .*avx2.*, which this one lacks"));
}

TEST_F(Export, ANamedInstructionSetRunsOnTheOldestProcessorThatHasIt) {
  if (std::string_view(HONE_QEMU_X86).empty() || std::ranges::count(HostHardware().features, "avx2") == 0)
    GTEST_SKIP() << "it needs AVX2, and qemu-x86_64 to hide newer instructions";
  folder_.Write("k.hone", R"(
      kernel bytes(a: u8[8, 64], b: i8[64, 32]) -> (c: i32[8, 32]) { c[m, n] = sum[k](a[m, k] * b[k, n]) }
      kernel halves(x: f32[64]) -> (y: f16[64], z: bf16[64]) {
        y[i] = exp(x[i])
        z[i] = floor(x[i] + 2.5)
      })");
  folder_.Write("a.suite", "k.hone:bytes\nk.hone:halves\ntranspose M=8 N=8\n");
  // Where the processor has a dot instruction, the champion of the first uses it.
  Succeed("tune a.suite --target cpu,threads=1,isa=avx2 --trials 1");
  for (const auto& [isa, processor] : {std::pair("avx2", "Haswell"), std::pair("sse2", "Opteron_G1")}) {
    const Json kernels =
        Succeed(fmt::format("export a.suite -o out --target cpu,threads=1,isa={}", isa))["kernels"];
    EXPECT_EQ(kernels[2]["match"], isa == std::string("avx2") ? "exact" : "compatible");
    const std::string program = Build(R"(
        static uint8_t a[8 * 64] = {200, 3};
        static int8_t b[64 * 32] = {-100};
        static int32_t c[8 * 32];
        static float x[64];
        static uint16_t y[64], z[64];
        hone_exported *bytes, *halves;
        if (kernels_bytes_create(&bytes) || kernels_halves_create(&halves)) return puts(hone_exported_error());
        if (kernels_bytes_run(bytes, a, b, c, NULL) || kernels_halves_run(halves, x, y, z, NULL)) return 1;
        printf("%d %x %x", c[0], y[63], z[63]);)");
    EXPECT_EQ(Child({HONE_QEMU_X86, "-cpu", processor, program}, folder_.path()).Wait().out,
              "-20000 3c00 4000")
        << isa;
  }
}

TEST_F(Export, CudaKernelsLaunchThroughTheDriver) {
  const auto with_driver = [&](std::vector<std::string> command) {
    command.insert(command.begin(), {"/usr/bin/env", "LD_LIBRARY_PATH=" HONE_FAKE_CUDA_FOLDER});
    return Child(command, folder_.path()).Wait();
  };
  folder_.Write("twice.hone", "kernel twice(x: f32[1000]) -> (y: f32[1000]) { y[i] = 2 * x[i] }");
  ASSERT_EQ(with_driver(HoneCommand("export twice.hone -o out --target cuda")).code, 0);
  const std::string program = Build(kCreateFirst + std::string(R"(
      static float x[1000] = {21}, y[1000];
      printf("%d ", kernels_twice_run(kernel, x, y, NULL));
      printf("%g", y[0]);)"));
  EXPECT_EQ(with_driver({program}).out, "0 42");
}

}  // namespace
}  // namespace hone
