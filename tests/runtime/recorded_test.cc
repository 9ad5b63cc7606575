// Single instructions on fixed inputs. Each hash is of what a card gives, so the emulator cannot share a
// misread layout with the code generator. Where there is an sm_90 card they run on it too.
#include <fmt/ranges.h>

#include <random>

#include "codegen/llvm/launcher.h"
#include "runtime/hardware.h"
#include "search_spaces/gpu/block_plan.h"
#include "search_spaces/text.h"
#include "tests/fixtures/expect.h"
#include "tests/fixtures/probe.h"

namespace hone {
namespace {

constexpr int kThreads = 128;
constexpr int kRounds = 32;  // words for each thread
constexpr const char* kBarrier = "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)\n";

std::string Listed(int count, const std::string& pattern, int first = 0) {
  std::vector<std::string> items;
  for (int i = first; i < first + count; ++i)
    items.push_back(fmt::format(fmt::runtime(pattern), i, i * kThreads));
  return fmt::to_string(fmt::join(items, pattern.ends_with('\n') ? "" : ","));
}

std::string Ptx(const std::string& text, const std::string& constraints = "",
                const std::string& operands = "") {
  return fmt::format("call void asm sideeffect \"{}\", \"{}{}~{{memory}}\"({})\n", text, constraints,
                     constraints.empty() ? "" : ",", operands);
}

class Recorded : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (const std::string problem = ErrorOf([] { HostTarget(GetParam()); }); problem != "no error")
      GTEST_SKIP() << problem;
    if (HostTarget(GetParam()).hardware.gpu.arch != kHopperArch) GTEST_SKIP() << "it needs sm_90";
  }

  // Shared memory starts as a copy of %out, small whole numbers of the type, and %w0 on are the thread's
  // words of it. %g0 on point at those in %out, %s0 on in shared memory, and %base is that's 32-bit address.
  static void Add(ScalarType type, const std::string& body, std::string& results, Probe probe = {}) {
    std::mt19937 random(1);
    std::vector<double> values(kThreads * kRounds * 4 / Bytes(type));
    std::ranges::generate(values, [&] { return static_cast<int>(random() % 31) - 15; });
    probe.words.resize(size_t{kThreads} * kRounds);
    Encode(type, values, probe.words.data());
    probe.threads = kThreads;
    probe.shared_bytes = 4 * kThreads * kRounds + 16;
    probe.body =
        "%base = ptrtoint ptr addrspace(3) @s to i32\n%own = getelementptr i32, ptr addrspace(3) @s, i32 "
        "%t\n" +
        Listed(kRounds,
               "%g{0} = getelementptr i32, ptr addrspace(1) %mine, i32 {1}\n"
               "%s{0} = getelementptr i32, ptr addrspace(3) %own, i32 {1}\n"
               "%w{0} = load i32, ptr addrspace(1) %g{0}\nstore i32 %w{0}, ptr addrspace(3) %s{0}\n") +
        Ptx("fence.proxy.async;") + kBarrier + body;
    const Words words = RunProbe(probe, GetParam());
    EXPECT_NE(words, probe.words) << body;
    results.append(reinterpret_cast<const char*>(words.data()), words.size() * sizeof words[0]);
  }

  // Stores the fields of %r.
  static std::string Results(int count, const std::string& type) {
    return Listed(
        count,
        fmt::format(
            "%r{{0}} = extractvalue {{{{{}}}}} %r, {{0}}\nstore {} %r{{0}}, ptr addrspace(1) %g{{0}}\n",
            Listed(count, type), type));
  }
};

TEST_P(Recorded, LoadsAndProductsOfAWarp) {
  std::string results;
  for (const char* transposed : {"", ".trans"}) {
    Add(ScalarType::kF16,
        fmt::format(
            "%row = getelementptr [48 x i8], ptr addrspace(3) @s, i32 %t\n%r = call {{i32, i32, i32, i32}} "
            "@llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4{}.b16.p3(ptr addrspace(3) %row)\n",
            transposed) +
            Results(4, "i32"),
        results);
  }
  for (const auto& [type, name, sum] : {std::tuple(ScalarType::kBF16, "k16.row.col.bf16", "float"),
                                        std::tuple(ScalarType::kI8, "k32.row.col.s8", "i32"),
                                        std::tuple(ScalarType::kI8, "k32.row.col.u8.s8", "i32")}) {
    Add(type,
        fmt::format("%r = call {{{}}} @llvm.nvvm.mma.m16n8{}({}, {})\n", Listed(4, sum), name,
                    Listed(6, "i32 %w{0}"), Listed(4, sum + std::string(IsFloat(type) ? " {0}.0" : " {0}"))) +
            Results(4, sum),
        results);
  }
  Add(ScalarType::kF32,
      "%x = bitcast i32 %w0 to float\n%y = fdiv float %x, 7.0\n%pair = call <2 x bfloat> "
      "@llvm.nvvm.ff2bf16x2.rn(float %x, float %y)\n"
      "store <2 x bfloat> %pair, ptr addrspace(1) %g0",
      results);
  EXPECT_EQ(Hash(results), "6d6d6ae4fb46f108b5329148186036e2");
}

// A box of 16 rows, every second one, that starts before a tensor of 24 x 72 and ends past it.
TEST_P(Recorded, BulkCopies) {
  std::string results;
  for (const uint32_t width : {16, 32, 64}) {
    Probe probe{.parameters = R"(, ptr byval([128 x i8]) align 64 "nvvm.grid_constant" %map)"};
    uint32_t step = 2;
    probe.arguments = [&](llvm::IRBuilder<>& b, llvm::Value* launcher, llvm::Value* out) {
      return std::vector{
          EmitTensorMap(b, launcher, out, {2, 2, {72, 24}, {2, 144}, {width, 16 * step}, {1, step}})};
    };
    const auto first_thread = [](const std::string& body) {
      return "%first = icmp eq i32 %t, 0\nbr i1 %first, label %copy, label %done\ncopy:\n" + body +
             "br label %done\ndone:\n" + kBarrier;
    };
    Add(ScalarType::kF16,
        "%signal = add i32 %base, 16384\n" +
            first_thread(Ptx("mbarrier.init.shared::cta.b64 [$0], $1;", "r,r", "i32 %signal, i32 1") +
                         Ptx("fence.proxy.async;") +
                         Ptx("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], $1;", "r,r",
                             fmt::format("i32 %signal, i32 {}", 32 * width)) +
                         Ptx("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
                             "[$0], [$1, {$2, $3}], [$4];",
                             "r,l,r,r,r", "i32 %base, ptr %map, i32 64, i32 -3, i32 %signal") +
                         Ptx("{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [$0], "
                             "$1; @!done bra again; }",
                             "r,r", "i32 %signal, i32 0")) +
            Listed(4, "%v{0} = load i32, ptr addrspace(3) %s{0}\nstore i32 %v{0}, ptr addrspace(1) %g{0}\n"),
        results, probe);
    step = 1;
    Add(ScalarType::kF16,
        first_thread(Ptx("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [$1, {$2, $3}], [$0];",
                         "r,l,r,r", "i32 %base, ptr %map, i32 48, i32 11") +
                     Ptx("cp.async.bulk.commit_group;") + Ptx("cp.async.bulk.wait_group 0;")),
        results, probe);
  }
  EXPECT_EQ(Hash(results), "750955bec5cabc2729c4089eb1249ef6");
}

// 64 x 48 results, for each swizzle, with depth along the rows or down them, and with `a` in registers.
TEST_P(Recorded, ProductsOfAWarpgroup) {
  std::string results;
  for (const uint64_t mode : {1, 2, 3}) {
    for (const std::string operands :
         {"$25, $24, 1, 1, 1, 0, 0", "$25, $24, 0, 1, 1, 1, 1", "{$25, $26, $27, $28}, $24, 1, 1, 1, 1"}) {
      const bool held = operands.starts_with('{');
      const ScalarType type = mode == 2 ? ScalarType::kBF16 : ScalarType::kF16;
      const uint64_t row_bytes = 256 >> mode;
      const uint64_t fields = mode << 62 | row_bytes / 2 << 32 | 128 << 16;
      const std::string sums = fmt::format("{{{}}}", Listed(24, "float"));
      Add(type,
          fmt::format("%offset = and i32 %base, 262143\n%sixteenths = lshr i32 %offset, 4\n%start = zext i32 "
                      "%sixteenths to i64\n%a = add i64 "
                      "%start, {}\n%b = add i64 %a, 512\n",
                      static_cast<int64_t>(fields)) +
              Ptx("wgmma.fence.sync.aligned;") +
              fmt::format("%q = call {} asm sideeffect \"wgmma.mma_async.sync.aligned.m64n48k16.f32.{}.{} "
                          "{{{}}}, {};\", \"{},l,{},{}\"(i64 %b, {}, {})\n",
                          sums, Name(type), Name(type), Listed(24, " ${0}"), operands, Listed(24, "=f"),
                          held ? "r,r,r,r" : "l", Listed(24, "{0}"), held ? Listed(4, "i32 %w{0}") : "i64 %a",
                          Listed(24, "float {0}.0")) +
              Ptx("wgmma.commit_group.sync.aligned;") +
              Listed(24, fmt::format("%q{{0}} = extractvalue {{{}}} %q, {{0}}\n", sums)) +
              fmt::format("%r = call {} asm sideeffect \"wgmma.wait_group.sync.aligned 0;\", \"{},{}\"({})\n",
                          sums, Listed(24, "=f"), Listed(24, "{0}"), Listed(24, "float %q{0}")) +
              Results(24, "float"),
          results);
    }
  }
  EXPECT_EQ(Hash(results), "f29ae62ee09bc4c5be26514e75d65c1a");
}

INSTANTIATE_TEST_SUITE_P(On, Recorded, testing::Values("emulator", "cuda"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace hone
