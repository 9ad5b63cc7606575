// A kernel with every size and parameter bound: typed, and proven to stay inside its tensors.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "search_spaces/expr.h"

namespace hone {

// Only users' own source has a tensor that is updated: read, and written.
enum class Role : uint8_t { kInput, kConstant, kOutput, kTemporary, kUpdated };

struct Tensor {
  std::string name;
  Role role = Role::kInput;
  ScalarType type = ScalarType::kF32;
  std::vector<int64_t> shape;
  bool by_value = false;  // a scalar of several parts, such as a float4

  int64_t Elements() const;
  int64_t SizeBytes() const { return Elements() * Bytes(type); }
  bool IsGiven() const { return role != Role::kOutput && role != Role::kTemporary; }
  bool IsScalar() const { return shape.empty() || by_value; }
  bool IsResult() const { return role == Role::kOutput || role == Role::kUpdated; }
  // Such as "f32[4, 8]".
  std::string TypeText() const;
};

struct Axis {
  std::string name;
  int64_t extent = 0;
};

// tensor[axes 0 .. rank-1] = value. The later axes are bound by the reductions inside `value`.
// Storing converts the value to the tensor's type.
struct Definition {
  int tensor = 0;
  std::vector<Axis> axes;
  Expr value;
};

struct Program {
  std::vector<Tensor> tensors;          // inputs and outputs as declared, then temporaries
  std::vector<Definition> definitions;  // each reads only what is defined before it

  // Of a user's own source, only the arguments are known.
  bool IsOpaque() const { return definitions.empty(); }
  // The tensors that hone_run takes: other inputs, then outputs; or for an opaque program, as declared.
  std::vector<int> Arguments() const;
  std::vector<int> WithRole(Role role) const;
};

// 0 .. extent-1 for each axis.
std::vector<Interval> Ranges(std::span<const Axis> axes);

// The product of the extents of the axes in the mask.
double Points(uint64_t axis_mask, std::span<const Axis> axes);

// The program with tensors and axes numbered, not named. Equal texts compute equal results.
std::string NormalText(const Program& program);

struct Work {
  double operations = 0;  // arithmetic, with a multiply-add as two, and terms that `pad` zeroes left out
  double bytes = 0;       // of inputs and outputs
};
Work CountWork(const Program& program);

}  // namespace hone
