// Loops round explicit vector instructions: what a schedule lowers to, one step above LLVM IR.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "search_spaces/expr.h"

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

struct Statement {
  std::variant<Literal, FromIndex, Operation, Shuffle, Load, Store, Assign, Copy, Let, For, If, Parallel>
      kind;
};

// void name(void* const* arguments, void* constants, void* workspace)
struct Function {
  std::string name;
  std::vector<Buffer> buffers;
  std::vector<RegisterInfo> registers;
  std::vector<std::string> counters = {"lane"};
  Block body;
  // Task t's part of the workspace starts at thread_offset + t * thread_stride bytes.
  int64_t thread_offset = 0;
  int64_t thread_stride = 0;
};

std::string ToString(const Function& function);

}  // namespace hone::ir
