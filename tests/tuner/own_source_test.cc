// Users' own source, in each language, from the problem file to production.
#include <bit>

#include "hone/hone.hpp"
#include "results/npy.h"
#include "results/recording.h"
#include "tests/fixtures/problems.h"

namespace hone {
namespace {

using testing::StartsWith;

using OwnSource = ProblemTest;

class OwnMlir : public ProblemTest {
  void SetUp() override {
    if (!HasFrontEnd("mlir")) GTEST_SKIP() << "hone is built without MLIR";
  }
};

TEST_F(OwnSource, TheExamplesTuneWithNoFailure) {
  for (const char* example :
       {"matmul.json", "sort.json", "axpy.json", "convolution.json --target emulator"}) {
    const Json result = Succeed("tune " + OwnExample(example) + " --trials 4 --budget 60s")["results"][0];
    EXPECT_EQ(result["trials"], 4) << example;
    EXPECT_EQ(result["failed"], 0) << example;
  }
}

TEST_F(OwnSource, AVariantThatLackedItsLibraryIsTriedAgainWithIt) {
  const std::string problem = OwnExample("library.json");
  EXPECT_EQ(Succeed("tune " + problem)["results"][0]["failed"], 1);
  EXPECT_THAT(Succeed("trials " + problem)["trials"][1]["detail"],
              HasSubstr("undefined symbol 'EigenMatmul'"));
  EXPECT_THAT(Refusal("tune " + problem + " --link absent"), HasSubstr("cannot link libabsent.so"));
  const Json result = Succeed("tune " + problem + " --link " HONE_EXAMPLE_LIBRARY)["results"][0];
  EXPECT_EQ(result["trials"], 1);
  EXPECT_EQ(result["failed"], 0);

  const std::string fixed = problem + " USE_LIBRARY=True N=1";
  EXPECT_THAT(ErrorOf([&] { Library().Compile(fixed); }), HasSubstr("EigenMatmul"));
  ASSERT_EQ(hone_link(HONE_EXAMPLE_LIBRARY), 0);
  std::array<float, 3> values = {0, 3, 5};
  int size = 1;
  Library().Compile(fixed)(values.data(), &values[1], &values[2], &size);
  EXPECT_EQ(values[0], 15);
}

TEST_F(OwnSource, LookupGivesFlagsAndNoticesAnEditAndUsesNothingButTheCallersOwnValues) {
  std::filesystem::create_directory(folder_ / "include");
  folder_.Write("include/outer.h", "#if V > 0\n#include \"inner.h\"\n#endif\n");
  folder_.Write("include/inner.h", "// nothing yet\n");
  Write(
      "#include <outer.h>\nvoid kernel(float* y) { for (volatile int i = 0; i < (V ? 1 : 99999); ++i) *y = "
      "1; }",
      "[0, 5]", {Vector("y", 1, "WriteOnly")}, {{"CompilerOptions", {"-I", "include"}}});
  Tune("--t4 t4.json");
  EXPECT_THAT(RunHone(folder_, "lookup p.json --flags").out, testing::EndsWith("/include -DV=5\n"));
  EXPECT_EQ(Query("SELECT count(*) FROM sources WHERE text = '' AND hash = '" +
                  Succeed("lookup p.json")["source_hash"].get<std::string>() + "'"),
            1);
  EXPECT_THAT(Refusal("bench"), HasSubstr("is not stored"));
  EXPECT_EQ(Succeed("lookup p.json --target cpu,cache=cold")["match"], "compatible");
  if (Succeed("lookup p.json")["target"].get<std::string>().find("isa=avx") != std::string::npos)
    EXPECT_EQ(Succeed("lookup p.json --target cpu,isa=sse2")["match"], "default");
  const RecordedSearch recording = ReadRecording(folder_ / "t4.json");
  ASSERT_EQ(recording.entries.size(), 2);
  EXPECT_GT(recording.entries[0].time_ns, recording.entries[1].time_ns);

  folder_.Write("include/inner.h", "// edited\n");
  const Json edited = Succeed("lookup p.json");
  EXPECT_EQ(edited["match"], "default");
  EXPECT_THAT(edited["reason"], HasSubstr("has changed"));
  folder_.Write("include/inner.h", "// nothing yet\n");
  sql::Connection(folder_ / "hone.db", sql::Access::kWrite, 1000)
      .Query(R"(UPDATE champions SET schedule = '{"V":"0;abort();0"}')", {});
  EXPECT_THAT(Succeed("lookup p.json")["reason"], HasSubstr("not among the values of V"));
}

TEST_F(OwnSource, FlagsHoldAllThatDecidesTheCode) {
  folder_.Write("k.c", "void kernel(float* y) { *y = A + B + kernel_tuner; }");
  folder_.Write("p.json", R"({"ConfigurationSpace": {"TuningParameters": [
      {"Name": "MORE", "Type": "string", "Values": ["-ffast-math -DA=1"]},
      {"Name": "llvm_level", "Type": "int", "Values": [2]},
      {"Name": "llvm_unroll", "Type": "bool", "Values": [false]},
      {"Name": "llvm_passes", "Type": "string", "Values": [""]}]},
    "KernelSpecification": {"Language": "C", "KernelName": "kernel", "KernelFile": "k.c", "ProblemSize": [1],
      "CompilerOptions": ["-D B=4", "${MORE}", "-include math.h", "-lm"],
      "Arguments": [{"Name": "y", "Type": "float", "MemoryType": "Vector", "Size": 1}]}})");
  EXPECT_THAT(RunHone(folder_, "show p.json").out, HasSubstr("float 6.0"));
  EXPECT_EQ(RunHone(folder_, "lookup p.json --flags").out,
            "-DB=4 -ffast-math -DA=1 -include math.h -lm -O2 -fno-unroll-loops '-DMORE=-ffast-math -DA=1' "
            "-Dkernel_tuner=1\n");
  if (Succeed("lookup p.json")["target"].get<std::string>().find("isa=avx") != std::string::npos)
    EXPECT_THAT(RunHone(folder_, "lookup p.json --flags --target cpu,isa=sse2").out, HasSubstr("-mno-avx "));
  EXPECT_THAT(Refusal("lookup p.json llvm_passes=sroa --flags"), HasSubstr("no flag stands for llvm_passes"));
}

TEST_F(OwnSource, KernelTunersCKernelsHaveItsMacrosAndMayBeCxx) {
  Write(R"(extern "C" void kernel(float* y) { *y = grid_size_x * 1000 + block_size_x; })", "[4]",
        {Vector("y", 1, "WriteOnly")}, {{"ProblemSize", {30}}, {"GridDivX", {"V"}}});
  EXPECT_THAT(RunHone(folder_, "show p.json").out, HasSubstr("float 8.256"));
}

TEST_F(OwnSource, ScalarsOfEveryWidthReachAKernelOnEachTarget) {
  const std::vector<Json> arguments = {Vector("y", 1, "WriteOnly", {{"Type", "int64"}}),
                                       Scalar("a", "bool", 1),
                                       Scalar("b", "int8", -3),
                                       Scalar("c", "uint8", 200),
                                       Scalar("d", "int16", -300),
                                       Scalar("e", "uint16", 60000),
                                       Scalar("f", "int32", -70000),
                                       Scalar("g", "uint32", 4000000000),
                                       Scalar("h", "int64", 9007199254740993),
                                       Scalar("i", "uint64", 5),
                                       Scalar("j", "half", 1.5),
                                       Scalar("k", "float", 2.5),
                                       Scalar("l", "double", 1e300),
                                       Scalar("m", "float2", 4),
                                       {{"Name", "table"},
                                        {"Type", "int32"},
                                        {"MemoryType", "Symbol"},
                                        {"Size", 4},
                                        {"FillType", "Generator"},
                                        {"DataSource", "i * i"}}};
  const std::string kernel =
      R"(void kernel(long* y, bool a, signed char b, unsigned char c, short d, unsigned short e, int f, unsigned g,
                                            long h, unsigned long i, _Float16 j, float k, double l, float2 m) {
    *y = a && b == -3 && c == 200 && d == -300 && e == 60000 && f == -70000 && g == 4000000000 && i == 5 && j == 1.5 && k == 2.5 &&
         l == 1e300 && m.x + m.y == 8 && table[3] == 9 ? h + V : 0; })";
  const Json reference = Reference("y", "9007199254740993");
  Write("struct float2 { float x, y; }; int table[4]; " + kernel, "[0, -1]", arguments,
        With(reference, {{"Language", "C++"}}));
  EXPECT_EQ(Tune()["failed"], 1);
  Write("__constant__ int table[4]; __global__ " + kernel, "[0, -1]", arguments,
        With(reference, {{"Language", "CUDA"}}));
  EXPECT_EQ(Tune("--target emulator")["failed"], 1);
  EXPECT_THAT(Refusal("tune p.json"), HasSubstr("use --target cuda or --target emulator"));
  Write("void kernel(float* y, double a) { *y = a; }", "[0]",
        {Vector("y", 1, "WriteOnly"), Scalar("a", "float", 1)});
  EXPECT_THAT(Refusal("tune p.json"),
              HasSubstr("'a' is a Scalar of f32, but kernel takes a scalar double there"));
}

TEST_F(OwnSource, CxxHasItsConstructorsExceptionsTemplatesAndThreads) {
  Write(R"(#include <stdexcept>
           #include <vector>
           static std::vector<float> table(8, 2);
           namespace my { template <int kStep> void kernel(float* y) {
             thread_local std::vector<float> own(1, 1);
             try { (void)table.at(8 + kStep); } catch (const std::out_of_range&) {
               const float one = own[0];
               #pragma omp parallel for
               for (int i = 0; i < 8; ++i) y[i] = table[i] + one;
             }
           } })",
        "[0, 1]", {Vector("y", 8, "WriteOnly")},
        With(Reference("y", "3"),
             {{"Language", "C++"}, {"KernelName", "my::kernel<V>"}, {"CompilerOptions", {"-fopenmp"}}}));
  EXPECT_EQ(Tune()["failed"], 0);
}

TEST_F(OwnSource, AHeaderThatReadsAParameterIsCompiledForEachValue) {
  folder_.Write("h.h", "static int Value(void) {\n#if V == 1\nreturn 2;\n#endif\nreturn 1; }\n");
  Write("#include <math.h>\n#include \"h.h\"\nvoid kernel(float* y) { *y = Value(); }", "[0, 1]",
        {Vector("y", 1, "WriteOnly")});
  Tune();
  EXPECT_THAT(Fates()[1], StartsWith("wrong"));
}

TEST_F(OwnSource, CompilerKnobsChangeTheCode) {
  const auto code = [&](const std::string& settings) {
    return RunHone(folder_, "show " + OwnExample("matmul.json ") + settings).out;
  };
  EXPECT_THAT(code("llvm_level=3"), HasSubstr(" x float>"));
  EXPECT_THAT(code("llvm_level=0"),
              testing::AllOf(HasSubstr("alloca i32"), testing::Not(HasSubstr("fmuladd.v"))));
  EXPECT_NE(code("COLUMNS=128 llvm_loop_vectorize=False"), code("COLUMNS=128 llvm_loop_vectorize=True"));
}

TEST_F(OwnSource, TheTiledConvolutionIsRightOnTheEmulator) {
  std::vector<float> input(size_t{104} * 54);
  std::vector<float> filter(25);
  std::vector<float> output(size_t{100} * 50);
  for (size_t i = 0; i < input.size(); ++i) filter[i % 25] = input[i] = static_cast<float>(i * 7 % 13);
  int width = 100;
  int height = 50;
  Library().Compile(OwnExample("convolution.json block_size_x=48 block_size_y=8 tile_size_x=2"), "emulator",
                    {filter.data()})(output.data(), input.data(), &width, &height);
  for (int i = 0; i < width * height; ++i) {
    float sum = 0;
    for (int tap = 0; tap < 25; ++tap)
      sum += input[(i / width + tap / 5) * 104 + i % width + tap % 5] * filter[tap];
    ASSERT_EQ(output[i], sum) << i;
  }
}

TEST_F(OwnSource, KttsLaunchRunsWarpCodeAndTheEmulatorConvictsRacesAndOverruns) {
  Write(R"(extern "C" __global__ void kernel(float* y, const float* x) {
             extern __shared__ float staged[];
             const int t = threadIdx.x;
             staged[t] = expf(0) * x[(blockIdx.z * gridDim.x + blockIdx.x) * 64 + t + (V == 2)];
             if (V != 1) __syncthreads();
             if (t >= 32) return;
             staged[t] += staged[t + 32];
             __syncwarp();
             float sum = staged[t ^ 1];
             for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
             if (t == 0) atomicAdd(y, sum);
           })",
        "range(4)",
        {Vector("y", 1, "ReadWrite", {{"FillValue", 0}}),
         Vector("x", 384, "ReadOnly", {{"FillType", "Generator"}, {"DataSource", "i"}}),
         {{"Type", "float"}, {"MemoryType", "Local"}, {"Size", 64}}},
        With(Reference("y", "sum(range(384))"), {{"Language", "CUDA"},
                                                 {"GlobalSizeType", "OpenCL"},
                                                 {"GlobalSize", {{"X", "192"}, {"Z", "2"}}},
                                                 {"LocalSize", {{"X", "2048 if V == 3 else 64"}}}}));
  Tune("--target emulator --budget 60s");
  auto fates = Fates("--target emulator");
  EXPECT_EQ(fates[0], "measured");
  EXPECT_THAT(fates[1], HasSubstr("a race"));
  EXPECT_THAT(fates[2], HasSubstr("an out-of-bounds read"));
  EXPECT_THAT(fates[3], HasSubstr("cannot launch 1x1x2 blocks of 2048x1x1 threads"));
}

TEST_F(OwnSource, NvrtcCompilesForTheDriver) {
  if (std::string(HONE_PTXAS).empty()) GTEST_SKIP() << "there is no CUDA toolkit";
  const auto on_fake_driver = [&](const std::string& arguments) {
    std::vector<std::string> command = HoneCommand(arguments + " --target cuda");
    command.insert(command.begin(), {"/usr/bin/env", "LD_LIBRARY_PATH=" HONE_FAKE_CUDA_FOLDER});
    return Child(command, folder_.path()).Wait();
  };
  folder_.Write("k.ptx", on_fake_driver("show " + OwnExample("convolution.json")).out);
  EXPECT_THAT(ReadFile(folder_ / "k.ptx"), HasSubstr(".entry _Z8Convolve"));
  EXPECT_EQ(Child({HONE_PTXAS, "-arch=sm_90", "k.ptx"}, folder_.path()).Wait().code, 0);
  std::filesystem::create_directory(folder_ / "inc");
  folder_.Write("inc/a.h", "#include <b.h>\n");
  folder_.Write("inc/b.h", "#define VALUE (TWO * 2)\n");
  Write("__global__ void kernel(float* y) { *y = VALUE; }", "[0]", {Vector("y", 1, "WriteOnly")},
        {{"Language", "CUDA"},
         {"CompilerOptions", {"--include-path=inc", "--pre-include inc/a.h", "--define-macro=TWO=2"}}});
  EXPECT_THAT(on_fake_driver("show p.json").out, HasSubstr(std::to_string(std::bit_cast<int>(4.0F))));
  EXPECT_THAT(RunHone(folder_, "show p.json --target emulator").out, HasSubstr("float 4.0"));
  // The fake driver doubles 1000 floats, whatever the kernel.
  std::vector<Json> arguments = {
      Vector("y", 1000, "WriteOnly"),
      Vector("x", 1000, "ReadOnly"),
      {{"Name", "table"}, {"Type", "float"}, {"MemoryType", "Symbol"}, {"Size", 2}}};
  const std::string source =
      "#include <stdio.h>\n__constant__ float table[2];\n"
      "template <int kStep> __global__ void kernel(float* y, float* x) { y[kStep] = x[0] * table[0]; }";
  const Json cuda = {{"Language", "CUDA"}, {"KernelName", "kernel<V>"}};
  Write(source, "range(3)", arguments, cuda);
  const Exit tuned = on_fake_driver("tune p.json");
  EXPECT_EQ(tuned.code, 0) << tuned.err;
  EXPECT_EQ(Query("SELECT count(*) FROM trials WHERE outcome = 'measured'"), 3);
  arguments[1] = Scalar("x", "float", 1);
  Write(source, "range(3)", arguments, cuda);
  EXPECT_THAT(on_fake_driver("tune p.json").err, HasSubstr("takes 8 bytes there"));
}

TEST_F(OwnMlir, TheExamplesRunAndTune) {
  for (const char* route : {"", " --target emulator", " --via spirv"})
    EXPECT_THAT(RunHone(folder_, "run " + OwnExample("row_sums.mlir") + route).out,
                HasSubstr("[2016,  2080,  2144,  2208]"))
        << route;
  const Json result = Succeed("tune " + OwnExample("transpose.json N=128"))["results"][0];
  EXPECT_EQ(result["trials"], 5);
  EXPECT_EQ(result["failed"], 0);
}

constexpr const char* kScaling = R"(
  module attributes {gpu.container_module} {
    gpu.module @kernels {
      gpu.func @scale(%x: memref<2x8xf32>, %by: f32) kernel {
        %row = gpu.block_id y
        %column = gpu.thread_id x
        %old = memref.load %x[%row, %column] : memref<2x8xf32>
        %root = math.sqrt %old : f32
        %new = arith.mulf %root, %by : f32
        memref.store %new, %x[%row, %column] : memref<2x8xf32>
        gpu.return
      }
    }
    func.func @kernel(%x: memref<2x8xf32>, %by: f32) -> f32 {
      %one = arith.constant 1 : index
      %two = arith.constant 2 : index
      %threads = arith.constant V : index
      %start = gpu.wait async
      %copy, %made = gpu.alloc async [%start] () : memref<2x8xf32>
      %there = gpu.memcpy async [%made] %copy, %x : memref<2x8xf32>, memref<2x8xf32>
      %done = gpu.launch_func async [%there] @kernels::@scale blocks in (%one, %two, %one) threads in (%threads, %one, %one) args(%copy : memref<2x8xf32>, %by : f32)
      %back = gpu.memcpy async [%done] %x, %copy : memref<2x8xf32>, memref<2x8xf32>
      gpu.wait [%back]
      gpu.dealloc %copy : memref<2x8xf32>
      %result = memref.load %x[%one, %two] : memref<2x8xf32>
      return %result : f32
    }
  })";

TEST_F(OwnMlir, ANestedModuleRunsOnFilesByEitherRoute) {
  std::string text = kScaling;
  folder_.Write("k.mlir", text.replace(text.find(" V "), 3, " 8 "));
  const Tensor tensor{"x", Role::kInput, ScalarType::kF32, {2, 8}};
  std::array<float, 16> values{};
  for (const char* route : {"nvvm", "spirv"}) {
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i * i);
    WriteNpy(folder_ / "x.npy", tensor, reinterpret_cast<char*>(values.data()));
    const Exit exit = RunHone(
        folder_, std::string("run k.mlir --in arg0=x.npy --in arg1=1.5 --out arg0=y.npy --via ") + route);
    ASSERT_EQ(exit.out, "15\n") << exit.err;
    ReadNpy(folder_ / "y.npy", tensor, reinterpret_cast<char*>(values.data()));
    for (size_t i = 0; i < values.size(); ++i) EXPECT_EQ(values[i], 1.5 * i);
  }
  EXPECT_THAT(Refusal("run k.mlir:absent"), HasSubstr("the public ones are: kernel"));
  folder_.Write("k.mlir", kScaling);
  EXPECT_THAT(Refusal("run k.mlir"), HasSubstr("k.mlir:17:"));
}

TEST_F(OwnMlir, AKernelReducesOverPartOfAWarpReadsAConstantAndPrints) {
  folder_.Write("k.mlir", R"(
    memref.global "private" constant @terms : memref<1xi32> = dense<3>
    func.func @main() {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %threads = arith.constant 45 : index
      %terms = memref.get_global @terms : memref<1xi32>
      gpu.launch blocks(%x, %y, %z) in (%a = %one, %b = %one, %c = %one) threads(%t, %u, %v) in (%d = %threads, %e = %one, %f = %one) {
        %term = memref.load %terms[%zero] : memref<1xi32>
        %sum = gpu.all_reduce add %term uniform {} : (i32) -> (i32)
        gpu.printf "%d in thread %lld\n", %sum, %t : i32, index
        gpu.terminator
      }
      return
    })");
  EXPECT_THAT(RunHone(folder_, "run k.mlir").out, HasSubstr("135 in thread 44\n"));
}

TEST_F(OwnMlir, ALaunchIsTuned) {
  Write(kScaling, "[4, 8, 9]", {Vector("x", 16, "ReadWrite", {{"FillValue", 4}}), Scalar("by", "float", 3)},
        With(Reference("x", "6"), {{"Language", "MLIR"}}));
  EXPECT_EQ(Tune("--target emulator")["schedule"]["V"], 8);
  EXPECT_THAT(Fates("--target emulator")[9], HasSubstr("out-of-bounds"));
}

}  // namespace
}  // namespace hone
