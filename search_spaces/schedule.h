// How a workload is computed: one value that describes the final loop nests.
// docs/architecture.md writes out examples.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hone {

// Who visits the tiles of a level.
enum class Binding : uint8_t {
  kSerial,
  kCpuThread,  // first level only: each thread takes a run of consecutive tiles
  kUnrolled,   // in turn, as straight-line code on registers
  kGpuBlock,
  kGpuWarp,
  kGpuThread,
};

// Cuts the enclosing tile into tiles. A size is a multiple of the last level's, and need not divide
// the problem. The levels of a stage are
//   on a CPU:               [cpu_thread] [serial ...] unrolled    (the last is the register tile)
//   on a GPU:               gpu_block serial unrolled gpu_thread
//   on a GPU, tensor cores: gpu_block serial gpu_warp unrolled    (the last is the matrix instruction)
struct TileLevel {
  Binding binding = Binding::kSerial;
  std::vector<int64_t> sizes;  // for each axis of the stage
  std::vector<int> order;      // the axes, outermost loop first

  bool operator==(const TileLevel&) const = default;
};

// With the axes in their own order.
TileLevel MakeLevel(Binding binding, std::vector<int64_t> sizes);

enum class Memory : uint8_t {
  kConstant,   // filled once, when the kernel is compiled; for `const` inputs
  kWorkspace,  // filled on each run, before the stage
  kThread,     // a thread's own part of the workspace, filled for each tile of a level
  kShared,     // a GPU block's shared memory, filled for each tile of the serial level
};

enum class Instruction : uint8_t {
  kVector,  // one operation in each lane
  kDot,     // in each lane, the sum of the products of a few narrow elements
  kMatrix,  // a small matrix product of narrow operands
};

// A copy of an operand in the order the register tiles read it. It turns strided, aliasing or
// unaligned reads into one stream, and costs the copy.
struct Staging {
  int operand = 0;  // a position in Operands(stage)
  Memory memory = Memory::kThread;
  int level = 0;  // for kThread; a stage inside a host's tile counts the host's levels first

  bool operator==(const Staging&) const = default;
};

// How a GPU runs the blocks of a whole stage.
struct LaunchSchedule {
  // Blocks that a multiprocessor is to hold at once. More hide more latency, with fewer registers each.
  int resident_blocks = 1;
  // Tiles are visited down bands of this many rows, so that those in flight share operands in L2. It divides
  // the number of tiles along the second-last axis in the blocks' order.
  int64_t band = 1;

  bool operator==(const LaunchSchedule&) const = default;
};

struct StageSchedule {
  // The stage in whose tiles this one is computed, or -1 if it is computed whole. Inside a tile its
  // result stays in cache and takes a tile's memory.
  int host = -1;
  int host_level = 0;

  std::vector<TileLevel> levels;
  std::vector<Staging> stagings;

  int vector_axis = -1;  // its register tile is a whole number of vectors; -1 for scalar code
  int lanes = 1;
  // Independent partial results for each output, which hide the latency of a short register tile.
  int accumulators = 1;
  Instruction instruction = Instruction::kVector;
  // How many tiles of the shared operands are held at once. With more than one, later tiles load while
  // this one is used.
  int pipeline_depth = 1;
  // Passes the accumulators through memory to an epilogue that loops over the tile, not one copy of
  // the epilogue for each register. It keeps a long epilogue small.
  bool rolled_epilogue = false;
  // Gives the tiles at the edges of a `pad` their own code, so that the rest needs no masks.
  bool split_borders = false;
  // Asks for the lines that the innermost loop will read and write this many bytes further on, or 0. It
  // helps where the hardware's prefetchers stop: at pages, and among many streams.
  int prefetch_distance = 0;
  // Stores whole, aligned vectors past the caches. An output too large to stay in them is then not read
  // before it is written.
  bool streaming_stores = false;
  // Of the host of an online reduction: how many points of the reduced axis a step takes.
  int64_t online_step = 0;
  LaunchSchedule launch;

  bool operator==(const StageSchedule&) const = default;
};

// The steps of search_spaces/graph/rewrites.h and online.h, applied in the order of these fields.
struct Rewrites {
  struct Split {
    int tensor = 0;
    int64_t parts = 0;
    bool operator==(const Split&) const = default;
  };
  struct Fusion {
    int tensor = 0;
    int axis = 0;
    bool operator==(const Fusion&) const = default;
  };

  std::vector<int> inlined;
  std::vector<int> online;
  std::vector<Split> split_reductions;
  std::vector<Fusion> fused_axes;

  bool operator==(const Rewrites&) const = default;
};

struct Schedule {
  Rewrites rewrites;
  std::vector<StageSchedule> stages;  // one for each stage of the rewritten graph

  bool operator==(const Schedule&) const = default;
};

// Versioned JSON. Tensors and axes are numbered, so the text holds for any spelling of the kernel.
std::string ToJson(const Schedule& schedule);
// Throws Error. The result may still be illegal.
Schedule ScheduleFromJson(std::string_view text);

}  // namespace hone
