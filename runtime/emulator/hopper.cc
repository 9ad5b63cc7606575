// mbarrier, cp.async.bulk.tensor and wgmma, as NVIDIA's PTX manual defines them.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>

#include "runtime/emulator/operands.h"
#include "search_spaces/arithmetic.h"
#include "search_spaces/gpu/block_plan.h"

namespace hone::emulator {
namespace {

using Queue = BlockRunner::Queue;

constexpr int kPiece = 16;

// The number after the first `word` in the text.
int NumberAfter(std::string_view text, std::string_view word) {
  return static_cast<int>(std::strtol(&text[text.find(word) + word.size()], nullptr, 10));
}

char* Own(BlockRunner& block, uint64_t address) { return block.SharedAt(address, block.rank()); }

// Bits 4 and up of an address are flipped by bits 7 and up, as many as a row has pieces.
uint64_t Swizzled(uint64_t address, uint64_t row_bytes) {
  return address ^ (address >> 3 & (row_bytes - kPiece));
}

// Calls `visit` for each element of a box: with its swizzled address, and its place in the tensor or null.
// Returns the box's bytes.
template <typename Visit>
size_t ForEachElement(BlockRunner& block, Slots slots, const char* text, AccessKind kind,
                      const Visit& visit) {
  EmulatedMap map{};
  std::memcpy(&map, PointerIn(slots, 1), sizeof map);
  const TensorMapShape& shape = *map.shape;
  const int rank = NumberAfter(text, "tensor.");
  if (rank != static_cast<int>(shape.rank) || Word(slots, 0) % 128 != 0 ||
      Word(slots, 2) * shape.element_bytes % kPiece != 0)
    block.Fault("a bulk copy is misaligned, or has another rank than its map");
  size_t elements = 1;
  for (int d = 0; d < rank; ++d) elements *= CeilDiv(shape.box[d], shape.steps[d]);
  for (size_t i = 0; i < elements; ++i) {
    int64_t offset = 0;
    bool inside = true;
    for (int64_t d = 0, rest = static_cast<int64_t>(i); d < rank; ++d) {
      const int64_t count = CeilDiv(shape.box[d], shape.steps[d]);
      const int64_t at = static_cast<int32_t>(slots[2 + d]) + rest % count * shape.steps[d];
      inside &= at >= 0 && at < static_cast<int64_t>(shape.extents[d]);
      offset += at * static_cast<int64_t>(shape.strides[d]);
      rest /= count;
    }
    if (inside) block.CheckGlobal(map.tensor + offset, static_cast<int>(shape.element_bytes), 1, kind);
    visit(Swizzled(Word(slots, 0) + i * shape.element_bytes, uint64_t{shape.box[0]} * shape.element_bytes),
          inside ? map.tensor + offset : nullptr, shape.element_bytes);
  }
  return elements * shape.element_bytes;
}

// (to, map, corner..., signal[, mask of blocks])
void LoadInBulk(BlockRunner& block, Slots slots, const char* text) {
  const int signal = 2 + NumberAfter(text, "tensor.");
  const unsigned mask = std::strstr(text, "multicast") != nullptr ? static_cast<uint16_t>(slots[signal + 1])
                                                                  : 1U << block.rank();
  for (int rank = 0; mask >> rank != 0; ++rank) {
    if ((mask >> rank & 1) == 0) continue;
    const size_t bytes = ForEachElement(block, slots, text, AccessKind::kRead,
                                        [&](uint64_t to, const char* from, size_t size) {
                                          from != nullptr ? std::memcpy(block.SharedAt(to, rank), from, size)
                                                          : std::memset(block.SharedAt(to, rank), 0, size);
                                        });
    block.Land(block.SharedAt(Word(slots, signal), rank), {block.SharedAt(Word(slots, 0), rank), bytes});
  }
}

// (from, map, corner...)
void StoreInBulk(BlockRunner& block, Slots slots, const char* text) {
  const size_t bytes =
      ForEachElement(block, slots, text, AccessKind::kWrite, [&](uint64_t from, char* to, size_t size) {
        if (to != nullptr) std::memcpy(to, Own(block, from), size);
      });
  block.Start(Queue::kStores, {Own(block, Word(slots, 0)), bytes});
}

// For each row of a, or column of b: its 16 elements.
using Operand = std::array<std::array<double, 16>, 256>;

// Eight rows of 32, 64 or 128 bytes are an atom. Depth runs along the rows, and atoms of further lines lie
// `stride` apart. Transposed, lines run along the rows, in atoms `leading` apart, and depth down them.
void ReadMatrix(BlockRunner& block, uint64_t descriptor, bool transposed, ScalarType type, int first,
                int lines, Operand& operand) {
  const auto field = [&](int bit) { return (descriptor >> bit & 0x3FFF) * kPiece; };
  const uint64_t leading = field(16);
  const uint64_t stride = field(32);
  if (descriptor >> 62 == 0) block.Fault("the emulator has only swizzled matrices");
  const uint64_t row_bytes = 256U >> (descriptor >> 62);
  for (uint64_t line = first; line < static_cast<uint64_t>(first) + lines; line += transposed ? 8 : 1) {
    for (uint64_t depth = 0; depth < 16; depth += transposed ? 1 : 8) {
      const uint64_t row = transposed ? depth : line;
      const uint64_t along = 2 * (transposed ? line : depth);
      const uint64_t address =
          field(0) + row / 8 * stride + row % 8 * row_bytes + along / row_bytes * leading + along % row_bytes;
      const char* piece = Own(block, Swizzled(address, row_bytes));
      block.Start(Queue::kProducts, {piece, kPiece});
      std::array<double, 8> values{};
      Decode(type, piece, values);
      for (size_t i = 0; i < values.size(); ++i)
        operand[line - first + (transposed ? i : 0)][depth + (transposed ? 0 : i)] = values[i];
    }
  }
}

// (b, a or its four registers, sums...). The text ends with: whether it adds, 1, 1, [a is transposed,] b is.
// Each warp has 16 rows, laid out as mma.sync's.
void MultiplyTiles(BlockRunner& block, Warp warp, const char* text) {
  const std::string_view ptx = text;
  const bool held = ptx.find("}, {") != std::string_view::npos;
  const auto flag = [&](size_t from_end) { return ptx[ptx.size() - 2 - 3 * from_end] == '1'; };
  const ScalarType type = ptx.find("bf16") != std::string_view::npos ? ScalarType::kBF16 : ScalarType::kF16;
  const int columns = NumberAfter(ptx, "m64n");
  Operand a;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  Operand b;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  ReadMatrix(block, warp[0][0], flag(0), type, 0, columns, b);
  if (!held) ReadMatrix(block, warp[0][1], flag(1), type, block.thread() / kWarpSize % 4 * 16, 16, a);
  for (size_t lane = 0; held && lane < kWarpSize; ++lane) {
    for (size_t r = 0; r < 4; ++r)
      Decode(type, &warp[lane][1 + r],
             std::span(a[lane / 4 + 8 * (r % 2)]).subspan(2 * (lane % 4) + 8 * (r / 2), 2));
  }
  const bool adds = flag(held ? 3 : 4);
  for (int lane = 0; lane < kWarpSize; ++lane) {
    std::array<float, 128> sums{};
    for (int i = 0; i < columns / 2; ++i) {
      const auto& row = a[lane / 4 + i / 2 % 2 * 8];
      const double before = adds ? std::bit_cast<float>(Word(warp[lane], (held ? 5 : 2) + i)) : 0;
      sums[i] = static_cast<float>(
          std::inner_product(row.begin(), row.end(), b[i / 4 * 8 + lane % 4 * 2 + i % 2].begin(), before));
    }
    std::memcpy(warp[lane], sums.data(), columns / 2 * sizeof(float));
  }
}

void Meet(BlockRunner& /*block*/, Warp /*warp*/, const char* /*text*/) {}
void CommitProducts(BlockRunner& block, Warp /*warp*/, const char* /*text*/) {
  block.Commit(Queue::kProducts);
}
void AwaitProducts(BlockRunner& block, Warp /*warp*/, const char* text) {
  block.Await(Queue::kProducts, NumberAfter(text, " "));
}

// Launches run one after another, and a thread has all the registers it wants.
void Nothing(BlockRunner& /*block*/, Slots /*slots*/, const char* /*text*/) {}

// clang-format off
constexpr auto kInstructions = std::to_array<Instruction>({
    {"mbarrier.init.", [](BlockRunner& block, Slots slots, const char*) {
       block.InitializeSignal(Own(block, Word(slots, 0)), static_cast<int>(Word(slots, 1))); }},
    {"mbarrier.arrive.expect_tx.", [](BlockRunner& block, Slots slots, const char*) {
       block.Arrive(Own(block, Word(slots, 0)), Word(slots, 1)); }},
    {"mbarrier.arrive.shared::cta.", [](BlockRunner& block, Slots slots, const char*) {
       block.Arrive(Own(block, Word(slots, 0)), 0); }},
    {"{ .reg .b32 far; mapa.shared::cluster.u32 far, $0, $1; mbarrier.arrive.", [](BlockRunner& block, Slots slots, const char*) {
       block.Arrive(block.SharedAt(Word(slots, 0), static_cast<int>(Word(slots, 1))), 0); }},
    {"{ .reg .pred done; again: mbarrier.try_wait.parity.", [](BlockRunner& block, Slots slots, const char*) {
       block.AwaitSignal(Own(block, Word(slots, 0)), static_cast<int>(Word(slots, 1))); }},
    {"cp.async.bulk.tensor.", [](BlockRunner& block, Slots slots, const char* text) {
       (std::strstr(text, "bulk_group") != nullptr ? StoreInBulk : LoadInBulk)(block, slots, text); }},
    {"cp.async.bulk.commit_group", [](BlockRunner& block, Slots, const char*) { block.Commit(Queue::kStores); }},
    {"cp.async.bulk.wait_group", [](BlockRunner& block, Slots, const char* text) {
       block.Await(Queue::kStores, NumberAfter(text, " ")); }},
    {"wgmma.mma_async.sync.aligned.m64n", AsWarp<MultiplyTiles>},
    {"wgmma.fence.", AsWarp<Meet>},
    {"wgmma.commit_group.", AsWarp<CommitProducts>},
    {"wgmma.wait_group.", AsWarp<AwaitProducts>},
    {"bar.warp.sync 0xffffffff;", AsWarp<Meet>},
    {"barrier.cluster.arrive", [](BlockRunner& block, Slots slots, const char*) { block.Barrier(slots, true); }},
    {"fence.proxy.async", [](BlockRunner& block, Slots, const char*) { block.PublishShared(); }},
    {"fence.mbarrier_init.", Nothing},
    {"prefetch.tensormap", Nothing},
    {"setmaxnreg.", Nothing},
    {"griddepcontrol.", Nothing},
});
// clang-format on

}  // namespace

std::span<const Instruction> HopperInstructions() { return kInstructions; }

}  // namespace hone::emulator
