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

// The even (`half` 0) or odd runs of `run` lanes, from the two vectors in turn.
std::vector<int> AlternateRuns(int lanes, int run, int half) {
  std::vector<int> picks(lanes);
  for (int i = 0; i < lanes; ++i) picks[i] = i / run % 2 * (lanes - run) + i + half * run;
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

std::vector<Register> ReduceLanesOfEach(Builder& builder, Op combiner, std::vector<Register> vectors) {
  if (vectors.size() == 1) return {ReduceLanes(builder, combiner, vectors[0])};
  const int lanes = builder.TypeOf(vectors[0]).lanes;
  std::vector<int> first_lanes(vectors.size());
  for (int run = lanes / 2, sharing = 1; run >= 1; run /= 2, sharing *= 2) {
    std::vector<Register> merged;
    for (int i = 0; i < Count(vectors); i += 2) {
      const Register next = vectors[std::min(i + 1, Count(vectors) - 1)];
      const Register low = builder.Shuffle(vectors[i], next, AlternateRuns(lanes, run, 0));
      const Register high = builder.Shuffle(vectors[i], next, AlternateRuns(lanes, run, 1));
      merged.push_back(builder.Apply(combiner, {low, high}));
    }
    for (int i = 0; i < Count(first_lanes); ++i) first_lanes[i] += i / sharing % 2 * run;
    vectors = std::move(merged);
  }
  std::vector<Register> totals(first_lanes.size());
  for (int i = 0; i < Count(totals); ++i)
    totals[i] = PickLanes(builder, vectors[i / lanes], vectors[i / lanes], 1, first_lanes[i], 1);
  return totals;
}

}  // namespace hone::ir
