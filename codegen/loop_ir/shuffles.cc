#include "codegen/loop_ir/shuffles.h"

#include <algorithm>

#include "search_spaces/arithmetic.h"

namespace hone::ir {
namespace {

// Shuffles within 16 bytes, and of whole 16-byte blocks, are single instructions on every target.
constexpr int kBlockBytes = 16;

// In each block, interleaves the low (`half` 0) or high halves of the two vectors' blocks.
std::vector<int> ZipWithinBlocks(int lanes, int block, int half) {
  std::vector<int> picks(lanes);
  for (int i = 0; i < lanes; ++i)
    picks[i] = i % 2 * lanes + i / block * block + half * block / 2 + i % block / 2;
  return picks;
}

// The even (`half` 0) or odd blocks of the two vectors.
std::vector<int> UnzipBlocks(int lanes, int block, int half) {
  std::vector<int> picks(lanes);
  for (int i = 0; i < lanes; ++i) picks[i] = (2 * (i / block) + half) * block + i % block;
  return picks;
}

}  // namespace

std::vector<Register> Transpose(Builder& builder, std::vector<Register> rows) {
  const int lanes = Count(rows);
  const int block = std::min(lanes, kBlockBytes / Bytes(builder.TypeOf(rows[0]).scalar));
  const int blocks = lanes / block;
  std::vector<Register> next(lanes);
  // A perfect shuffle, repeated log2(n) times, transposes n by n: first inside blocks, then of blocks.
  for (int round = 1; round < block; round *= 2, rows = next) {
    for (int i = 0; i < lanes; ++i) {
      const int first = i / block * block + i % block / 2;
      next[i] = builder.Shuffle(rows[first], rows[first + block / 2], ZipWithinBlocks(lanes, block, i % 2));
    }
  }
  for (int round = 1; round < blocks; round *= 2, rows = next) {
    for (int i = 0; i < lanes; ++i) {
      const int first = 2 * (i / block % (blocks / 2)) * block + i % block;
      next[i] = builder.Shuffle(rows[first], rows[first + block], UnzipBlocks(lanes, block, i / (lanes / 2)));
    }
  }
  return rows;
}

Register CombineWithThread(Builder& builder, Op combiner, Register value, int distance) {
  const Register other = builder.NewRegister(builder.TypeOf(value));
  builder.Append({Exchange{other, value, distance}});
  return builder.Apply(combiner, {value, other});
}

Register PickLanes(Builder& builder, Register low, Register high, int count, int first, int step) {
  std::vector<int> picks(count);
  for (int i = 0; i < count; ++i) picks[i] = first + i * step;
  return builder.Shuffle(low, high, std::move(picks));
}

Register ReduceLanes(Builder& builder, Op combiner, Register vector) {
  for (int half = builder.TypeOf(vector).lanes / 2; half >= 1; half /= 2) {
    const Register low = PickLanes(builder, vector, vector, half, 0, 1);
    vector = builder.Apply(combiner, {low, PickLanes(builder, vector, vector, half, half, 1)});
  }
  return vector;
}

}  // namespace hone::ir
