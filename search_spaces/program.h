// A kernel with every size and parameter bound: typed, and proven to stay inside its tensors.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "search_spaces/expr.h"

namespace hone {

enum class Role : uint8_t { kInput, kConstant, kOutput, kTemporary };

struct Tensor {
  std::string name;
  Role role = Role::kInput;
  ScalarType type = ScalarType::kF32;
  std::vector<int64_t> shape;

  int64_t Elements() const;
  int64_t SizeBytes() const { return Elements() * Bytes(type); }
  bool IsGiven() const { return role == Role::kInput || role == Role::kConstant; }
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

  // The tensors that hone_run takes: other inputs, then outputs.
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
