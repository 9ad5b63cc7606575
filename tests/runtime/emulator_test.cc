#include "runtime/hardware.h"
#include "search_spaces/reference/comparison.h"
#include "search_spaces/schedule_space.h"
#include "tests/fixtures/expect.h"
#include "tests/fixtures/kernels.h"
#include "tests/fixtures/probe.h"
#include "tuner/measure/gpu_tensors.h"

namespace hone {
namespace {

Words Emulate(const std::string& body) { return RunProbe({body}); }

std::string FaultOf(const std::string& body) {
  return ErrorOf([&] { Emulate(body); });
}

constexpr const char* kBarrier = "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)\n";

TEST(Launcher, PacksScalarsOfEveryType) {
  const std::vector<std::pair<std::string, std::string>> kinds = {
      {"i1", "zext"},       {"i8", "sext"},      {"i8", "zext"},      {"i16", "sext"},
      {"i16", "zext"},      {"i32", "bitcast"},  {"i64", "trunc"},    {"half", "fptosi"},
      {"bfloat", "fptosi"}, {"float", "fptosi"}, {"double", "fptosi"}};
  std::string parameters;
  std::string body = "%high = ashr i64 %p6, 32\n";
  for (size_t i = 0; i < kinds.size(); ++i) {
    parameters += fmt::format(", {} %p{}", kinds[i].first, i);
    body += fmt::format(
        "%v{0} = {1} {2} {3} to i32\n%a{0} = getelementptr i32, ptr addrspace(1) %out, i32 {0}\nstore i32 "
        "%v{0}, ptr addrspace(1) %a{0}\n",
        i, kinds[i].second, kinds[i].first, i == 6 ? "%high" : fmt::format("%p{}", i));
  }
  Words words = RunProbe({body, parameters, [](llvm::IRBuilder<>& b, llvm::Value*, llvm::Value*) {
                            return std::vector<llvm::Value*>{b.getTrue(),
                                                             b.getInt8(0xFE),
                                                             b.getInt8(0xFE),
                                                             b.getInt16(0xFFFD),
                                                             b.getInt16(0xFFFD),
                                                             b.getInt32(1 << 30),
                                                             b.getInt64(uint64_t{77} << 32),
                                                             llvm::ConstantFP::get(b.getHalfTy(), 5),
                                                             llvm::ConstantFP::get(b.getBFloatTy(), -6),
                                                             llvm::ConstantFP::get(b.getFloatTy(), 7),
                                                             llvm::ConstantFP::get(b.getDoubleTy(), -8)};
                          }});
  words.resize(kinds.size());
  EXPECT_EQ(words, (Words{1, -2, 254, -3, 65533, 1 << 30, 77, 5, -6, 7, -8}));
}

TEST(Emulator, ShufflesFollowTheManual) {
  const auto shuffled = [](const char* mode, int b, int c) {
    return Emulate(
        fmt::format("%v = call i32 @llvm.nvvm.shfl.sync.{}.i32(i32 -1, i32 %t, i32 {}, i32 {})\nstore i32 "
                    "%v, ptr addrspace(1) %mine",
                    mode, b, c));
  };
  const auto at = [](const Words& words) { return Words{words[0], words[9], words[31], words[41]}; };
  EXPECT_EQ(at(shuffled("bfly", 4, 31)), (Words{4, 13, 27, 45}));
  EXPECT_EQ(at(shuffled("down", 2, 31)), (Words{2, 11, 31, 43}));
  EXPECT_EQ(at(shuffled("up", 2, 0)), (Words{0, 7, 29, 39}));
  EXPECT_EQ(at(shuffled("idx", 3, (24 << 8) | 31)), (Words{3, 11, 27, 43})) << "in segments of 8";
}

TEST(Emulator, AtomicsShowThatThreadsRunInAShuffledOrder) {
  Words tickets = Emulate(std::string(R"(
      %first = icmp eq i32 %t, 0
      br i1 %first, label %clear, label %go
    clear:
      store i32 0, ptr addrspace(3) @s
      br label %go
    go:
      )") + kBarrier +
                          "%ticket = atomicrmw add ptr addrspace(3) @s, i32 1 monotonic\nstore i32 %ticket, "
                          "ptr addrspace(1) %mine");
  EXPECT_FALSE(std::ranges::is_sorted(tickets));
  std::ranges::sort(tickets);
  EXPECT_EQ(tickets, Emulate(""));
}

TEST(Emulator, AnAsynchronousCopyMustBeAwaited) {
  const std::string start = R"(
      %slot = getelementptr i32, ptr addrspace(3) @s, i32 %t
      call void @llvm.nvvm.cp.async.ca.shared.global.4.s(ptr addrspace(3) %slot, ptr addrspace(1) %mine, i32 4)
      call void @llvm.nvvm.cp.async.commit.group()
      )";
  const std::string finish = std::string(kBarrier) + R"(
      %other = xor i32 %t, 63
      %theirs = getelementptr i32, ptr addrspace(3) @s, i32 %other
      %v = load i32, ptr addrspace(3) %theirs
      store i32 %v, ptr addrspace(1) %mine)";
  EXPECT_EQ(Emulate(start + "call void @llvm.nvvm.cp.async.wait.group(i32 0)\n" + finish)[1], 62);
  EXPECT_THAT(FaultOf(start + "call void @llvm.nvvm.cp.async.wait.group(i32 1)\n" + finish),
              HasSubstr("not awaited"));
}

TEST(Emulator, ReportsBadAccessesDivergenceAndWhatItLacks) {
  EXPECT_THAT(
      FaultOf("%p = getelementptr i32, ptr addrspace(1) %mine, i32 1\nstore i32 0, ptr addrspace(1) %p"),
      HasSubstr("thread 63 of block 0: an out-of-bounds write of 4 bytes of global memory"));
  EXPECT_THAT(FaultOf("%p = getelementptr i32, ptr addrspace(1) %out, i32 1\n%v = load volatile <2 x i32>, "
                      "ptr addrspace(1) %p, align 8"),
              HasSubstr("a misaligned read"));
  EXPECT_THAT(
      FaultOf("%p = getelementptr i32, ptr addrspace(3) @s, i32 64\nstore i32 0, ptr addrspace(3) %p"),
      HasSubstr("at offset 256 of shared memory"));
  const std::string split = "%low = icmp ult i32 %t, 40\nbr i1 %low, label %a, label %b\na:\n";
  // A barrier does not wait for threads that have ended.
  EXPECT_EQ(FaultOf(split + kBarrier + "br label %b\nb:"), "no error");
  EXPECT_THAT(FaultOf(split + kBarrier + "ret void\nb:\n" + kBarrier), HasSubstr("divergent barrier"));
  EXPECT_THAT(
      FaultOf(split +
              "%v = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 0, i32 1, i32 31)\nbr label %b\nb:"),
      HasSubstr("divergent warp instruction"));
  EXPECT_THAT(FaultOf("%c = call i32 @llvm.nvvm.read.ptx.sreg.clock()"),
              HasSubstr("no instruction llvm.nvvm.read.ptx.sreg.clock"));
  EXPECT_THAT(FaultOf(R"(call void asm sideeffect "membar.gl;", ""())"),
              HasSubstr("no inline PTX 'membar.gl;'"));
}

// Removes statement number `which` of those that `matches` picks, counting down. False if there are not that
// many.
bool Remove(ir::Block& block, const std::function<bool(const ir::Statement&)>& matches, int& which) {
  for (auto statement = block.begin(); statement != block.end(); ++statement) {
    if (matches(*statement) && which-- == 0) {
      block.erase(statement);
      return true;
    }
    std::vector<ir::Block*> inner;
    if (auto* launch = std::get_if<ir::Launch>(&statement->kind)) inner = {&launch->body};
    if (auto* loop = std::get_if<ir::For>(&statement->kind)) inner = {&loop->body};
    if (auto* branch = std::get_if<ir::If>(&statement->kind)) inner = {&branch->then, &branch->otherwise};
    if (std::ranges::any_of(inner, [&](ir::Block* one) { return Remove(*one, matches, which); })) return true;
  }
  return false;
}

// What the emulator says of each way of leaving out one such statement.
std::vector<std::string> FaultsWithout(const std::function<bool(const ir::Statement&)>& matches,
                                       const std::string& workload, const Point& point,
                                       const Target& target = HostTarget("emulator")) {
  const Program program = ParseWorkload(workload).program;
  const std::shared_ptr<Gpu> gpu = OpenGpu(target);
  Schedule schedule;
  MakeSpace(program, target)->Build(Follow(point), schedule);
  for (std::vector<std::string> faults;;) {
    LoweredKernel lowered = Lower(program, target, schedule);
    if (int which = static_cast<int>(faults.size()); !Remove(lowered.functions[0].body, matches, which))
      return faults;
    const GpuKernel kernel(
        gpu, LoadCode(program, KernelCompiler::Shared().Compile(lowered, target, KernelOptions(target))));
    GpuTensors tensors(gpu, target, program);
    faults.push_back(ErrorOf([&] { Checker(program, 0).CheckAll(tensors.RunnerFor(kernel), false); }));
  }
}

template <typename Kind>
bool Is(const ir::Statement& statement) {
  return std::holds_alternative<Kind>(statement.kind);
}

TEST(Emulator, EveryPlantedMissingBarrierIsCaught) {
  size_t planted = 0;
  for (const char* text : {"matmul M=64 N=64 K=96", "matmul M=64 N=64 K=160 T=f16", "rms_norm M=2 N=2048"}) {
    for (const Point& point : {Point{}, Point{{"pipeline_depth", 1}}}) {
      const std::vector<std::string> faults = FaultsWithout(Is<ir::Barrier>, text, point);
      EXPECT_THAT(faults, testing::Each(testing::ContainsRegex("a race|not awaited"))) << text;
      planted += faults.size();
    }
  }
  EXPECT_GE(planted, 10U);
}

TEST(GpuComparer, AgreesWithTheHostOnEachKindOfElement) {
  const Target target = HostTarget("emulator");
  const std::shared_ptr<Gpu> gpu = OpenGpu(target);
  const Tensor tensor{.name = "y", .type = ScalarType::kF16, .shape = {5, 7}};
  const TensorValues expected{{1, NAN, INFINITY, 0, -2, 3}, {0.25, 0, 0, INFINITY, 0, 1}, {2, 3}};
  GpuComparer comparer(gpu, target, tensor, expected);
  const DeviceMemory elements = gpu->Allocate(tensor.SizeBytes());
  int admitted = 0;
  for (int64_t index = 21; index < tensor.Elements(); ++index) {
    for (const double value : Values{1.25, 1.5, -2, NAN, INFINITY}) {
      EncodeWhole(tensor, expected, elements.get());
      Encode(tensor.type, {&value, 1}, elements.get() + 2 * index);
      const bool admits = !FindMismatch(tensor, expected, elements.get());
      EXPECT_EQ(comparer.Admits(elements.get()), admits) << index << " " << value;
      admitted += admits ? 1 : 0;
    }
  }
  EXPECT_EQ(admitted, 24);
}

}  // namespace
}  // namespace hone
