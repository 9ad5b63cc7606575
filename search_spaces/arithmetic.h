#pragma once

#include <bit>
#include <cstdint>

#include "search_spaces/error.h"

namespace hone {

// Quotients round down or up whatever the sign of `value`; `divisor` is positive.
constexpr int64_t FloorDiv(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}
constexpr int64_t CeilDiv(int64_t value, int64_t divisor) { return -FloorDiv(-value, divisor); }
constexpr int64_t RoundUp(int64_t value, int64_t multiple) { return CeilDiv(value, multiple) * multiple; }

// The least power of two that is at least `value`.
constexpr int64_t CeilPower(int64_t value) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(value)));
}

// Results stay inside +-2^62, so that negating or adding two of them is safe.
inline int64_t WithinRange(bool overflowed, int64_t value) {
  constexpr int64_t kLimit = int64_t{1} << 62;
  if (overflowed || value >= kLimit || value <= -kLimit) Fail("index arithmetic exceeds 2^62");
  return value;
}
inline int64_t CheckedAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  const bool overflowed = __builtin_add_overflow(a, b, &sum);
  return WithinRange(overflowed, sum);
}
inline int64_t CheckedMultiply(int64_t a, int64_t b) {
  int64_t product = 0;
  const bool overflowed = __builtin_mul_overflow(a, b, &product);
  return WithinRange(overflowed, product);
}

// The size of a container, as the type that numbers tensors, axes and stages.
template <typename Container>
constexpr int Count(const Container& container) {
  return static_cast<int>(container.size());
}

}  // namespace hone
