#include "runtime/emulator/instructions.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "runtime/emulator/block_runner.h"
#include "runtime/emulator/print.h"
#include "search_spaces/gpu/block_plan.h"

namespace hone::emulator {
namespace {

using enum ScalarType;
using Slots = uint64_t*;
using Warp = BlockRunner::Warp;

uint32_t Word(const uint64_t* slots, int i) { return static_cast<uint32_t>(slots[i]); }
char* PointerIn(const uint64_t* slots, int i) { return std::bit_cast<char*>(slots[i]); }

// A result of several 32-bit values is a structure, packed from the first slot.
using Words = std::array<uint32_t, 4>;
void Return(Warp warp, const std::array<Words, kWarpSize>& results) {
  for (int lane = 0; lane < kWarpSize; ++lane) {
    if (warp[lane] != nullptr) std::memcpy(warp[lane], results[lane].data(), sizeof(Words));
  }
}

enum class Shuffle : uint8_t { kUp, kDown, kButterfly, kIndex };

// shfl.sync(member mask, value, b, c): c packs a segment mask and a clamp.
template <Shuffle kMode>
void ShuffleWarp(BlockRunner& block, Warp warp) {
  block.OrderWarp(/*only_reads=*/true);
  std::array<Words, kWarpSize> results{};
  for (int lane = 0; lane < kWarpSize; ++lane) {
    if (warp[lane] == nullptr) continue;
    const int b = static_cast<int>(Word(warp[lane], 2) & 31);
    const int segment = static_cast<int>(Word(warp[lane], 3) >> 8 & 31);
    const int limit = (lane & segment) | (static_cast<int>(Word(warp[lane], 3) & 31) & ~segment);
    const std::array<int, 4> sources = {lane - b, lane + b, lane ^ b, (lane & segment) | (b & ~segment)};
    const int source = sources[static_cast<size_t>(kMode)];
    const bool in_range = kMode == Shuffle::kUp ? source >= limit : source <= limit;
    // What a lane that takes no part gives is undefined.
    const uint64_t* from = warp[in_range ? source : lane];
    results[lane] = {from != nullptr ? Word(from, 1) : ~0U, in_range ? 1U : 0U};
  }
  Return(warp, results);
}

// vote.ballot.sync(member mask, predicate)
void Ballot(BlockRunner& /*block*/, Warp warp) {
  uint32_t votes = 0;
  for (int lane = 0; lane < kWarpSize; ++lane)
    votes |= warp[lane] != nullptr ? (Word(warp[lane], 1) & 1) << lane : 0;
  std::array<Words, kWarpSize> results{};
  results.fill({votes});
  Return(warp, results);
}

void OrderWarp(BlockRunner& block, Warp /*warp*/) { block.OrderWarp(/*only_reads=*/false); }

// Threads and blocks are numbered along x first.
int64_t Coordinate(int64_t number, const std::array<int64_t, 3>& counts, int axis) {
  for (int inner = 0; inner < axis; ++inner) number /= counts[inner];
  return number % counts[axis];
}
template <int kAxis>
void ThreadIndex(BlockRunner& block, Slots slots) {
  slots[0] = Coordinate(block.thread(), block.launch().shape.threads, kAxis);
}
template <int kAxis>
void BlockIndex(BlockRunner& block, Slots slots) {
  slots[0] = Coordinate(block.block(), block.launch().shape.blocks, kAxis);
}
template <int kAxis>
void Threads(BlockRunner& block, Slots slots) {
  slots[0] = block.launch().shape.threads[kAxis];
}
template <int kAxis>
void Blocks(BlockRunner& block, Slots slots) {
  slots[0] = block.launch().shape.blocks[kAxis];
}

// Lanes 8i to 8i+7 name the rows of matrix i. Lane t gets elements 2(t%4) and the next of row t/4; or,
// transposed, element t/4 of rows 2(t%4) and the next.
template <bool kTransposed>
void LoadMatrices(BlockRunner& block, Warp warp) {
  std::array<std::array<uint16_t, 8>, kWarpSize> rows{};
  for (int lane = 0; lane < kWarpSize; ++lane) {
    block.CheckShared(PointerIn(warp[lane], 0), kGpuVectorBytes, kGpuVectorBytes, AccessKind::kRead,
                      block.thread() / kWarpSize * kWarpSize + lane);
    std::memcpy(rows[lane].data(), PointerIn(warp[lane], 0), kGpuVectorBytes);
  }
  std::array<Words, kWarpSize> results{};
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int matrix = 0; matrix < 4; ++matrix) {
      for (const int half : {0, 1}) {
        const int pair = lane % 4 * 2 + half;
        const uint32_t element =
            kTransposed ? rows[8 * matrix + pair][lane / 4] : rows[8 * matrix + lane / 4][pair];
        results[lane][matrix] |= element << (16 * half);
      }
    }
  }
  Return(warp, results);
}

// With g = lane / 4 and t = lane % 4, and n elements to a register:
//   A's register r holds row g + 8 (r % 2), from column n t + 4 n (r / 2);
//   B's register r holds column g, from row n t + 4 n r;
//   C's and D's value r is at row g + 8 (r / 2), column 2 t + r % 2.
template <ScalarType kA, ScalarType kB>
void MultiplyMatrices(BlockRunner& /*block*/, Warp warp) {
  const size_t n = 4 / Bytes(kA);
  std::array<std::array<double, 32>, 16> a{};
  std::array<std::array<double, 32>, 8> b{};
  for (size_t lane = 0; lane < kWarpSize; ++lane) {
    for (size_t r = 0; r < 4; ++r)
      Decode(kA, &warp[lane][r],
             std::span(a[lane / 4 + 8 * (r % 2)]).subspan(n * (lane % 4) + 4 * n * (r / 2), n));
    for (size_t r = 0; r < 2; ++r)
      Decode(kB, &warp[lane][4 + r], std::span(b[lane / 4]).subspan(n * (lane % 4) + 4 * n * r, n));
  }
  std::array<Words, kWarpSize> results{};
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int r = 0; r < 4; ++r) {
      double sum = 0;
      for (size_t k = 0; k < 8 * n; ++k) sum += a[lane / 4 + 8 * (r / 2)][k] * b[2 * (lane % 4) + r % 2][k];
      const uint32_t c = Word(warp[lane], 6 + r);
      results[lane][r] = IsFloat(kA)
                             ? std::bit_cast<uint32_t>(static_cast<float>(sum + std::bit_cast<float>(c)))
                             : c + static_cast<uint32_t>(static_cast<int32_t>(sum));
    }
  }
  Return(warp, results);
}

template <void (*kInstruction)(BlockRunner&, Warp)>
void AsWarp(BlockRunner& block, Slots slots) {
  if (block.thread() / kWarpSize == block.launch().threads / kWarpSize)
    block.Fault("a warp instruction in a partial warp");
  block.JoinWarp(kInstruction, slots, ~0U);
}

// The first operand names the lanes that take part.
template <void (*kInstruction)(BlockRunner&, Warp)>
void AsLanes(BlockRunner& block, Slots slots) {
  block.JoinWarp(kInstruction, slots, Word(slots, 0));
}

// cp.async(to, from[, bytes to read]): the rest is filled with zeros.
template <int kBytes, bool kSized>
void CopyAsync(BlockRunner& block, Slots slots) {
  block.StartCopy(
      {PointerIn(slots, 0), PointerIn(slots, 1), kBytes, kSized ? static_cast<int>(Word(slots, 2)) : kBytes});
}

// The first operand goes to the highest bits.
template <int kCount>
void ToBrainFloats(BlockRunner& /*block*/, Slots slots) {
  std::array<double, kCount> values{};
  for (int i = 0; i < kCount; ++i) values[kCount - 1 - i] = std::bit_cast<float>(Word(slots, i));
  Encode(kBF16, values, slots);
}

// A card's is within 2 ulp of this.
template <bool kFlushes>
void Exp2(BlockRunner& /*block*/, Slots slots) {
  const float power = std::exp2(std::bit_cast<float>(Word(slots, 0)));
  slots[0] = kFlushes && std::fpclassify(power) == FP_SUBNORMAL ? 0 : std::bit_cast<uint32_t>(power);
}

struct Instruction {
  std::string_view name;  // after "llvm.nvvm."
  void (*execute)(BlockRunner&, Slots);
};

// clang-format off
constexpr auto kInstructions = std::to_array<Instruction>({
    {"read.ptx.sreg.tid.x", ThreadIndex<0>}, {"read.ptx.sreg.tid.y", ThreadIndex<1>}, {"read.ptx.sreg.tid.z", ThreadIndex<2>},
    {"read.ptx.sreg.ctaid.x", BlockIndex<0>}, {"read.ptx.sreg.ctaid.y", BlockIndex<1>}, {"read.ptx.sreg.ctaid.z", BlockIndex<2>},
    {"read.ptx.sreg.ntid.x", Threads<0>}, {"read.ptx.sreg.ntid.y", Threads<1>}, {"read.ptx.sreg.ntid.z", Threads<2>},
    {"read.ptx.sreg.nctaid.x", Blocks<0>}, {"read.ptx.sreg.nctaid.y", Blocks<1>}, {"read.ptx.sreg.nctaid.z", Blocks<2>},
    {"read.ptx.sreg.laneid", [](BlockRunner& block, Slots slots) { slots[0] = block.thread() % kWarpSize; }},
    {"read.ptx.sreg.warpsize", [](BlockRunner&, Slots slots) { slots[0] = kWarpSize; }},
    {"barrier.cta.sync.aligned.all", [](BlockRunner& block, Slots slots) { block.Barrier(slots); }},
    {"bar.warp.sync", AsLanes<OrderWarp>},
    {"vote.ballot.sync", AsLanes<Ballot>},
    {"f2bf16.rn", ToBrainFloats<1>},
    {"ff2bf16x2.rn", ToBrainFloats<2>},
    {"ex2.approx.f32", Exp2<false>},
    {"ex2.approx.ftz.f32", Exp2<true>},
    {"shfl.sync.up.i32", AsLanes<ShuffleWarp<Shuffle::kUp>>},
    {"shfl.sync.down.i32", AsLanes<ShuffleWarp<Shuffle::kDown>>},
    {"shfl.sync.bfly.i32", AsLanes<ShuffleWarp<Shuffle::kButterfly>>},
    {"shfl.sync.idx.i32", AsLanes<ShuffleWarp<Shuffle::kIndex>>},
    {"shfl.sync.up.f32", AsLanes<ShuffleWarp<Shuffle::kUp>>},
    {"shfl.sync.down.f32", AsLanes<ShuffleWarp<Shuffle::kDown>>},
    {"shfl.sync.bfly.f32", AsLanes<ShuffleWarp<Shuffle::kButterfly>>},
    {"shfl.sync.idx.f32", AsLanes<ShuffleWarp<Shuffle::kIndex>>},
    {"shfl.sync.up.i32p", AsLanes<ShuffleWarp<Shuffle::kUp>>},
    {"shfl.sync.down.i32p", AsLanes<ShuffleWarp<Shuffle::kDown>>},
    {"shfl.sync.bfly.i32p", AsLanes<ShuffleWarp<Shuffle::kButterfly>>},
    {"shfl.sync.idx.i32p", AsLanes<ShuffleWarp<Shuffle::kIndex>>},
    {"shfl.sync.up.f32p", AsLanes<ShuffleWarp<Shuffle::kUp>>},
    {"shfl.sync.down.f32p", AsLanes<ShuffleWarp<Shuffle::kDown>>},
    {"shfl.sync.bfly.f32p", AsLanes<ShuffleWarp<Shuffle::kButterfly>>},
    {"shfl.sync.idx.f32p", AsLanes<ShuffleWarp<Shuffle::kIndex>>},
    {"cp.async.ca.shared.global.4.s", CopyAsync<4, true>},
    {"cp.async.ca.shared.global.8.s", CopyAsync<8, true>},
    {"cp.async.cg.shared.global.16.s", CopyAsync<16, true>},
    {"cp.async.cg.shared.global.16", CopyAsync<16, false>},
    {"cp.async.commit.group", [](BlockRunner& block, Slots) { block.CommitCopies(); }},
    {"cp.async.wait.group", [](BlockRunner& block, Slots slots) { block.AwaitCopies(Word(slots, 0)); }},
    {"ldmatrix.sync.aligned.m8n8.x4.b16.p3", AsWarp<LoadMatrices<false>>},
    {"ldmatrix.sync.aligned.m8n8.x4.trans.b16.p3", AsWarp<LoadMatrices<true>>},
    {"mma.m16n8k16.row.col.f32.f32", AsWarp<MultiplyMatrices<kF16, kF16>>},
    {"mma.m16n8k16.row.col.bf16", AsWarp<MultiplyMatrices<kBF16, kBF16>>},
    {"mma.m16n8k32.row.col.s8", AsWarp<MultiplyMatrices<kI8, kI8>>},
    {"mma.m16n8k32.row.col.s8.u8", AsWarp<MultiplyMatrices<kI8, kU8>>},
    {"mma.m16n8k32.row.col.u8.s8", AsWarp<MultiplyMatrices<kU8, kI8>>},
    {"mma.m16n8k32.row.col.u8", AsWarp<MultiplyMatrices<kU8, kU8>>},
});
// clang-format on

void Execute(int32_t instruction, Slots slots) {
  kInstructions[instruction].execute(BlockRunner::Current(), slots);
}

void Check(const char* address, int32_t space, int32_t bytes, int32_t alignment, int32_t kind,
           uint64_t value) {
  BlockRunner& block = BlockRunner::Current();
  const auto access = static_cast<AccessKind>(kind);
  if (space == kSharedSpace || (space != kGlobalSpace && block.IsShared(address))) {
    block.CheckShared(address, bytes, alignment, access, block.thread(),
                      access == AccessKind::kKnownWrite ? &value : nullptr);
  } else if (space == kGlobalSpace || !Fibers::OfThisThread().OnStack(address)) {
    block.CheckGlobal(address, bytes, alignment, access);
  }
}

template <typename Real>
Real ReciprocalRoot(Real value) {
  return 1 / std::sqrt(value);
}

char* SharedBase() { return BlockRunner::Current().shared_base(); }

}  // namespace

int FindInstruction(std::string_view intrinsic) {
  const auto* found = std::ranges::find(
      kInstructions, intrinsic.substr(std::string_view("llvm.nvvm.").size()), &Instruction::name);
  return found == kInstructions.end() ? -1 : static_cast<int>(found - kInstructions.begin());
}

void RegisterSymbols(jit::Session& session) {
  session.Register(kExecuteName, reinterpret_cast<void*>(&Execute));
  session.Register(kCheckName, reinterpret_cast<void*>(&Check));
  session.Register(kPrintName, reinterpret_cast<void*>(&Print));
  session.Register("rsqrtf", reinterpret_cast<void*>(&ReciprocalRoot<float>));
  session.Register("rsqrt", reinterpret_cast<void*>(&ReciprocalRoot<double>));
  session.Register(kSharedBaseName, reinterpret_cast<void*>(&SharedBase));
}

}  // namespace hone::emulator
