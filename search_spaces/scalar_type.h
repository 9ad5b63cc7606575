#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace hone {

// Ordered so that, among the types values compute in, promotion takes the greater.
// kBool is the type of conditions. It and those after kF64 are in no tensor but the arguments of users' own
// source.
enum class ScalarType : uint8_t {
  kBool,
  kU8,
  kI8,
  kI32,
  kF16,
  kBF16,
  kF32,
  kF64,
  kI16,
  kU16,
  kU32,
  kI64,
  kU64
};

inline constexpr int kScalarTypes = 13;

struct ScalarTraits {
  std::string_view name;
  std::string_view numpy_name;  // of the type that holds it in a NumPy file
  int bytes;
  ScalarType compute;  // the type that arithmetic on it uses
  int precision;       // significand bits; 0 for integers
  int min_exponent;    // of the smallest normal float
  double lowest;
  double highest;
};

const ScalarTraits& Traits(ScalarType type);
inline std::string_view Name(ScalarType type) { return Traits(type).name; }
inline int Bytes(ScalarType type) { return Traits(type).bytes; }
inline ScalarType ComputeType(ScalarType type) { return Traits(type).compute; }
inline bool IsFloat(ScalarType type) { return type >= ScalarType::kF16 && type <= ScalarType::kF64; }

// The kernel language's element type called `name`.
std::optional<ScalarType> ParseScalarType(std::string_view name);

// The language's conversion: to nearest even; integers saturate, and NaN gives 0.
double RoundTo(ScalarType type, double value);

// Between doubles and packed elements. Encode rounds as RoundTo does.
void Encode(ScalarType type, std::span<const double> values, void* elements);
void Decode(ScalarType type, const void* elements, std::span<double> values);

}  // namespace hone
