#include "search_spaces/scalar_type.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cmath>

#include "search_spaces/error.h"

namespace hone {
namespace {

using enum ScalarType;

constexpr auto kTraits = std::to_array<ScalarTraits>({
    {"bool", "bool", 1, kBool, 0, 0, 0, 1},
    {"u8", "uint8", 1, kI32, 0, 0, 0, 255},
    {"i8", "int8", 1, kI32, 0, 0, -128, 127},
    {"i32", "int32", 4, kI32, 0, 0, INT32_MIN, INT32_MAX},
    {"f16", "float16", 2, kF32, 11, -14, -65504, 65504},
    {"bf16", "float32", 2, kF32, 8, -126, -0x1.FEp127, 0x1.FEp127},
    {"f32", "float32", 4, kF32, 24, -126, -FLT_MAX, FLT_MAX},
    {"f64", "float64", 8, kF64, 53, -1022, -DBL_MAX, DBL_MAX},
    {"i16", "int16", 2, kI32, 0, 0, INT16_MIN, INT16_MAX},
    {"u16", "uint16", 2, kI32, 0, 0, 0, UINT16_MAX},
    {"u32", "uint32", 4, kU32, 0, 0, 0, UINT32_MAX},
    {"i64", "int64", 8, kI64, 0, 0, -0x1p63, 0x1p63 - 1024},
    {"u64", "uint64", 8, kU64, 0, 0, 0, 0x1p64 - 2048},
});

static_assert(kTraits.size() == kScalarTypes);

// Scaling by 2^112 moves a half's exponent field onto a float's, subnormals included.
uint16_t HalfBits(double exact) {
  const uint32_t sign = std::signbit(exact) ? 0x8000 : 0;
  if (!std::isfinite(exact)) return sign | (std::isnan(exact) ? 0x7E00 : 0x7C00);
  return sign | (std::bit_cast<uint32_t>(static_cast<float>(std::abs(exact) * 0x1p-112)) >> 13);
}

double HalfValue(uint16_t bits) {
  const uint32_t magnitude = bits & 0x7FFFU;
  double value = std::bit_cast<float>(magnitude << 13) * 0x1p112;
  if (magnitude >= 0x7C00) value = magnitude == 0x7C00 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -value : value;
}

uint16_t BrainBits(double exact) { return std::bit_cast<uint32_t>(static_cast<float>(exact)) >> 16; }
double BrainValue(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

// Calls `action` with the functions from an exact value to an element, and back.
template <typename Action>
void WithCodec(ScalarType type, const Action& action) {
  const auto plain = [&]<typename Element>(Element /*tag*/) {
    action([](double value) { return static_cast<Element>(value); },
           [](Element element) { return static_cast<double>(element); });
  };
  switch (type) {
    case kBool:
    case kU8:
      return plain(uint8_t{});
    case kI8:
      return plain(int8_t{});
    case kI32:
      return plain(int32_t{});
    case kF16:
      return action(HalfBits, HalfValue);
    case kBF16:
      return action(BrainBits, BrainValue);
    case kF32:
      return plain(float{});
    case kF64:
      return plain(double{});
    case kI16:
      return plain(int16_t{});
    case kU16:
      return plain(uint16_t{});
    case kU32:
      return plain(uint32_t{});
    case kI64:
      return plain(int64_t{});
    case kU64:
      return plain(uint64_t{});
  }
  HONE_UNREACHABLE();
}

}  // namespace

const ScalarTraits& Traits(ScalarType type) { return kTraits[static_cast<size_t>(type)]; }

std::optional<ScalarType> ParseScalarType(std::string_view name) {
  for (size_t i = 1; i <= static_cast<size_t>(kF64); ++i) {
    if (kTraits[i].name == name) return static_cast<ScalarType>(i);
  }
  return std::nullopt;
}

double RoundTo(ScalarType type, double value) {
  const ScalarTraits& traits = Traits(type);
  if (!IsFloat(type)) {
    return std::isnan(value) ? 0 : std::clamp(std::nearbyint(value), traits.lowest, traits.highest) + 0.0;
  }
  if (type == kF32) return static_cast<float>(value);
  if (type == kF64 || !std::isfinite(value)) return value;
  const int last_place = std::max(std::ilogb(value), traits.min_exponent) - traits.precision + 1;
  const double rounded = std::ldexp(std::nearbyint(std::ldexp(value, -last_place)), last_place);
  return std::abs(rounded) > traits.highest ? std::copysign(INFINITY, value) : rounded;
}

void Encode(ScalarType type, std::span<const double> values, void* elements) {
  WithCodec(type, [&](const auto& encode, const auto& /*decode*/) {
    auto* out = static_cast<decltype(encode(0.0))*>(elements);
    for (const double value : values) *out++ = encode(RoundTo(type, value));
  });
}

void Decode(ScalarType type, const void* elements, std::span<double> values) {
  WithCodec(type, [&](const auto& encode, const auto& decode) {
    const auto* in = static_cast<const decltype(encode(0.0))*>(elements);
    for (double& value : values) value = decode(*in++);
  });
}

}  // namespace hone
