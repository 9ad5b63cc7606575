// Loops round explicit vector instructions: what a schedule lowers to, one step above LLVM IR.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "search_spaces/expr.h"
#include "search_spaces/instruction_set.h"

namespace hone::ir {

// In an Index, variable 0 is the lane within a vector. The others are loop counters.
inline constexpr int kLane = 0;

// A position in Function::registers.
using Register = int;
inline constexpr Register kNone = -1;

struct Type {
  ScalarType scalar = ScalarType::kF32;
  int lanes = 1;

  auto operator<=>(const Type&) const = default;
};

struct RegisterInfo {
  Type type;
  bool variable = false;  // written by Assign, any number of times; other registers are written once
};

enum class Place : uint8_t {
  kArgument,   // pointer number `position` of the function's first parameter
  kConstants,  // `position` bytes into the kernel's constants
  kWorkspace,  // `position` bytes into the workspace
  kThread,     // `position` bytes into the running task's part of the workspace
  kStack,
  kShared,  // `position` bytes into a GPU block's shared memory
  kScalar,  // an argument of one element, which the host reads and passes to a GPU kernel
};

struct Buffer {
  std::string name;
  ScalarType type = ScalarType::kF32;
  int64_t elements = 0;
  Place place = Place::kStack;
  int64_t position = 0;
};

// In elements. A vector access is contiguous if the offset steps by one with the lane; else it gathers
// or scatters.
struct Address {
  int buffer = 0;
  Index offset;

  auto operator<=>(const Address&) const = default;
};

struct Statement;
using Block = std::vector<Statement>;

struct Literal {
  Register result;
  double value;
};
// The index as an i32, or for a bool result whether it is at least 0.
struct FromIndex {
  Register result;
  Index index;
};
// Operands agree in lanes. kConvert converts to the result's type.
struct Operation {
  Register result;
  Op op;
  std::vector<Register> operands;
};
// Picks lanes from `first` followed by `second`. It also broadcasts a scalar and extracts one.
struct Shuffle {
  Register result;
  Register first;
  Register second;
  std::vector<int> lanes;
};
// Lanes whose `mask` is false touch no memory and read as 0. A scalar mask covers every lane.
struct Load {
  Register result;
  Address address;
  Register mask;
};
struct Store {
  Address address;
  Register value;
  Register mask;
  bool streaming;  // past the caches, if it proves to be aligned
};
// The bits of the operands, the first lowest, as i32. Either each is a vector whose lanes give one part
// of the result's lanes, or there is one, whose lanes are the parts of a scalar.
struct Pack {
  Register result;
  std::vector<Register> parts;
};
// addend + the products of the parts of `first` and `second`, which are packed.
struct Dot {
  Register result;
  Register addend;
  Register first;
  Register second;
  const DotInstruction* instruction;
};
// Asks for a cache line. The address may lie anywhere.
struct Prefetch {
  Address address;
};
struct Assign {
  Register variable;
  Register value;
};
// Copies a whole buffer.
struct Copy {
  int to;
  int from;
};
// Names an index, for the rest of the block.
struct Let {
  int counter;
  Index value;
};
// From the greatest of `begins` to one less than the least of `ends`.
struct For {
  int counter;
  std::vector<Index> begins;
  std::vector<Index> ends;
  bool never_empty;
  Block body;
};
// Runs `then` if every condition is at least 0.
struct If {
  std::vector<Index> conditions;
  Block then;
  Block otherwise;
};
// Runs the tasks through hone_parallel_for. It stands at the top level of a function.
struct Parallel {
  int counter;
  int64_t tasks;
  Block body;
};

struct LaunchShape {
  int64_t blocks = 1;
  int64_t threads = 1;
  int64_t resident_blocks = 1;
};
// Runs the body on a GPU, once for each thread of each block. It stands at the top level of a function.
struct Launch {
  int block_counter;
  int thread_counter;
  LaunchShape shape;
  int64_t shared_bytes;
  Block body;
};

// The rest stand only inside a Launch, where every thread of a block or warp reaches them.
struct Barrier {};
// The scalar `value` of the thread whose number differs from this one's by XOR with `distance`, below 32.
struct Exchange {
  Register result;
  Register value;
  int distance;
};
// Starts to copy 4, 8 or 16 aligned bytes into shared memory; or zeros, where the scalar mask is false.
struct AsyncCopy {
  Address to;
  Address from;
  int bytes;
  Register mask;
};
// Closes the group of copies started since the last one.
struct CommitCopies {};
// Waits until at most `pending` of this thread's groups are unfinished.
struct AwaitCopies {
  int pending;
};
// PTX's ldmatrix.x4: thread t gives the address of row t % 8 of matrix t / 8.
struct LoadMatrices {
  std::array<Register, 4> results;
  Address address;
  bool transposed;
};
// PTX's mma.sync on 16 x 8 results, of which each thread holds four.
struct MultiplyMatrices {
  Register result;
  Register addend;
  std::array<Register, 4> a;
  std::array<Register, 2> b;
  ScalarType a_type;
  ScalarType b_type;
};

struct Statement {
  std::variant<Literal, FromIndex, Operation, Shuffle, Load, Store, Pack, Dot, Prefetch, Assign, Copy, Let,
               For, If, Parallel, Launch, Barrier, Exchange, AsyncCopy, CommitCopies, AwaitCopies,
               LoadMatrices, MultiplyMatrices>
      kind;
};

// With one of the signatures of codegen/abi.h.
struct Function {
  std::string name;
  bool fused_multiply_add = true;  // whether the target has one
  std::vector<Buffer> buffers;
  std::vector<RegisterInfo> registers;
  std::vector<std::string> counters = {"lane"};
  std::vector<Interval> ranges = {{}};  // of each counter
  Block body;
  // Task t's part of the workspace starts at thread_offset + t * thread_stride bytes.
  int64_t thread_offset = 0;
  int64_t thread_stride = 0;
};

std::string ToString(const Function& function);

}  // namespace hone::ir
