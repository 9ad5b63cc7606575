// What the interpreter works out once for each expression, before it evaluates any element.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "search_spaces/reference/interpreter.h"

namespace hone {

// What is known of a value's low bits. It decides how rounding errors add up in a sum.
enum class Texture : uint8_t {
  kWhole,       // whole numbers: sums are exact while they stay small
  kNoisy,       // as good as random: errors cancel, and grow with the square root of the count
  kRepetitive,  // few distinct values: errors may all point the same way
};

struct TensorFacts {
  Texture texture = Texture::kNoisy;
  bool finite = true;
  bool exponential = false;
};

struct Plan {
  const Node* node = nullptr;
  std::vector<Plan> operands;
  Texture texture = Texture::kRepetitive;
  bool finite_inputs = true;  // every tensor element it reads is finite
  bool exponential = false;   // it has a factor exp(a - b), as the terms of an online reduction do
  // Of a product of that with a narrow tensor: the type that a schedule may round it to.
  std::optional<ScalarType> narrow;
  Index address;  // of a load
};

TensorFacts Survey(const TensorValues& input);
Plan MakePlan(const Node& node, const Program& program, std::span<const TensorFacts> facts);

// Whether a schedule may give something else than `result`, which the product or quotient `plan` has for the
// operands `a` and `b`. A sum may drop a term that padding or a mask makes zero, whatever its other factors
// are. An online sum may also take an infinite factor out, so that its terms no longer cancel to NaN.
bool IsLeftOpen(const Plan& plan, double a, double b, double result);

// The number of loads below `plan` that do not step by 0 or 1 along `axis`.
int StridedLoads(const Plan& plan, int axis);

}  // namespace hone
