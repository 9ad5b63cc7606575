// What a GPU stage's schedule implies for one block: its threads and its shared memory.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "search_spaces/graph/stage_graph.h"
#include "search_spaces/schedule.h"

namespace hone {

inline constexpr int kWarpSize = 32;
inline constexpr int kMaxBlockThreads = 1024;
// The widest access, and the row of a matrix that `ldmatrix` reads.
inline constexpr int kGpuVectorBytes = 16;
// A group's temporaries live in shared memory while they fit in this, and in the workspace after that.
inline constexpr int64_t kSharedTemporaryBytes = 32 << 10;

// The positions of a GPU stage's levels.
inline constexpr int kBlockLevel = 0;
inline constexpr int kStepLevel = 1;
inline constexpr int kGpuLevels = 4;

// The matrix instruction covers 16 x 16 results, as two mma.sync of 16 x 8, and 32 bytes of depth.
inline constexpr int64_t kMatrixSide = 16;
inline constexpr int64_t kMatrixDepthBytes = 32;

// The parts that axes and operands play in c[row, column] += a[row, depth] * b[depth, column].
struct MatrixRoles {
  int row = 0;
  int column = 0;
  int depth = 0;
  int a = 0;  // positions in Operands(stage)
  int b = 0;
};

// If the stage's one term is a product of two f16, two bf16 or two 8-bit loads that play those parts.
std::optional<MatrixRoles> FindMatrixRoles(const StageGraph& graph, const Stage& stage);

// The most that each thread can have while a multiprocessor holds so many blocks.
int64_t RegistersPerThread(int64_t threads, int64_t resident_blocks);

// The host's spatial axes in the order of its blocks, and how many tiles lie along each.
std::vector<std::pair<int, int64_t>> TileGrid(const Stage& host, const StageSchedule& schedule);

// How many threads, or with the matrix instruction warps, lie along `axis`.
int64_t WorkersAlong(const StageSchedule& schedule, int axis);
int64_t CountThreads(const StageSchedule& schedule);

// One step's tile of an operand in shared memory:
//
//   [outer axes ...][inner axis, padded by 16 bytes]
//
// The padding puts the same column of eight consecutive rows in different banks. The inner axis is the
// one that the tile is read along: the vector axis, the depth of 8-bit matrices, or else the operand's own.
struct SharedTile {
  std::vector<int> source_order;  // the axes it spans, as they lie in the operand
  std::vector<int64_t> strides;   // in elements, for each axis of the stage; 0 where it does not span one
  int64_t elements = 0;           // a multiple of 16 bytes
};
SharedTile PlanSharedTile(const StageGraph& graph, const StageSchedule& schedule, const Node& operand);

// For the stage's operand tiles and for combining its threads' partial results.
int64_t SharedBytes(const StageGraph& graph, const Stage& stage, const StageSchedule& schedule);

// How many results each thread accumulates, for each reduction.
int64_t ResultsPerThread(const Stage& stage, const StageSchedule& schedule);

}  // namespace hone
