#include <llvm/IR/Module.h>

#include <numeric>

#include "codegen/llvm/launcher.h"
#include "runtime/hardware.h"
#include "search_spaces/schedule_space.h"
#include "tests/fixtures/expect.h"
#include "tests/fixtures/kernels.h"
#include "tuner/measure/gpu_tensors.h"

namespace hone {
namespace {

using Words = std::vector<int32_t>;
using Scalars = std::function<std::vector<llvm::Value*>(llvm::IRBuilder<>&)>;

// Runs one block of 64 threads on `words`, with 256 bytes of shared memory. The body has %out, %t (the
// thread's number), %mine (its word) and @s.
Words Emulate(const std::string& body, const std::string& parameters = "", const Scalars& scalars = {}) {
  const std::string device =
      "@s = external addrspace(3) global [0 x i8], align 16\n"
      "define ptx_kernel void @hone_kernel_0(ptr addrspace(1) %out" +
      parameters + R"() convergent {
      %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
      %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
      )" +
      body + "\nret void }";
  const auto host = [&](llvm::Module& module) {
    llvm::IRBuilder<> b(module.getContext());
    auto* type = llvm::FunctionType::get(b.getVoidTy(), std::vector<llvm::Type*>(4, b.getPtrTy()), false);
    llvm::Function* entry =
        llvm::Function::Create(type, llvm::GlobalValue::ExternalLinkage, kEntryName, module);
    b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "", entry));
    std::vector<llvm::Value*> arguments = scalars ? scalars(b) : std::vector<llvm::Value*>();
    arguments.insert(arguments.begin(), b.CreateLoad(b.getPtrTy(), entry->getArg(0)));
    EmitGpuLaunch(b, entry->getArg(3), {0, 1, 64}, arguments);
    b.CreateRetVoid();
  };
  const Target target = HostTarget("emulator");
  KernelObject object = KernelCompiler::Shared().CompileForGpu(jit::FromText(device), host, target,
                                                               {.passes = "verify", .assembly = true});
  object.shared_bytes = {256};
  Words words(64);
  std::iota(words.begin(), words.end(), 0);
  const Program program = FromSource("kernel k() -> (y: i32[64]) { y[i] = 0 }").program;
  GpuKernel(OpenGpu(target), program, object)
      .RunAligned(std::array<void*, 1>{words.data()}.data(), nullptr, nullptr, nullptr);
  return words;
}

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
  Words words = Emulate(body, parameters, [](llvm::IRBuilder<>& b) {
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
  });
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
  EXPECT_THAT(FaultOf(split + kBarrier + "br label %b\nb:"), HasSubstr("divergent barrier"));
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

// Removes barrier number `which` of the block, counting down. False if there are not that many.
bool RemoveBarrier(ir::Block& block, int& which) {
  for (auto statement = block.begin(); statement != block.end(); ++statement) {
    if (std::holds_alternative<ir::Barrier>(statement->kind) && which-- == 0) {
      block.erase(statement);
      return true;
    }
    if (auto* launch = std::get_if<ir::Launch>(&statement->kind);
        launch != nullptr && RemoveBarrier(launch->body, which))
      return true;
    if (auto* loop = std::get_if<ir::For>(&statement->kind);
        loop != nullptr && RemoveBarrier(loop->body, which))
      return true;
  }
  return false;
}

TEST(Emulator, EveryPlantedMissingBarrierIsCaught) {
  const Target target = HostTarget("emulator");
  const std::shared_ptr<Gpu> gpu = OpenGpu(target);
  int planted = 0;
  for (const char* text : {"matmul M=64 N=64 K=96", "matmul M=64 N=64 K=160 T=f16", "rms_norm M=2 N=2048"}) {
    const Program program = ParseWorkload(text).program;
    for (const Point& point : {Point{}, Point{{"pipeline_depth", 1}}}) {
      Schedule schedule;
      MakeSpace(program, target)->Build(Follow(point), schedule);
      for (int barrier = 0;; ++barrier, ++planted) {
        LoweredKernel lowered = Lower(program, target, schedule);
        if (int which = barrier; !RemoveBarrier(lowered.functions[0].body, which)) break;
        const GpuKernel kernel(gpu, program,
                               KernelCompiler::Shared().Compile(lowered, target, KernelOptions(target)));
        GpuTensors tensors(gpu, target, program);
        EXPECT_THAT(ErrorOf([&] { Checker(program, 0).CheckAll(tensors.RunnerFor(kernel), false); }),
                    testing::ContainsRegex("a race|not awaited"))
            << text << barrier;
      }
    }
  }
  EXPECT_GE(planted, 10);
}

}  // namespace
}  // namespace hone
