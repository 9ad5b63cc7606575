// Sorts in place: with the C library's qsort, with std::sort, or with a radix sort of BITS bits a pass.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <vector>

#ifndef METHOD
#define METHOD kRadix
#define BITS 8
#endif

enum class Method : uint8_t { kQsort, kStd, kRadix };

template <int kBits>
void RadixSort(uint32_t* keys, int count) {
  std::vector<uint32_t> sorted(count);
  for (int shift = 0; shift < 32; shift += kBits) {
    const auto digit = [shift](uint32_t key) { return key >> shift & ((1U << kBits) - 1); };
    std::vector<int> starts((1 << kBits) + 1);
    for (int i = 0; i < count; ++i) ++starts[digit(keys[i]) + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (int i = 0; i < count; ++i) sorted[starts[digit(keys[i])]++] = keys[i];
    std::copy(sorted.begin(), sorted.end(), keys);
  }
}

void Sort(uint32_t* keys, int count) {
  constexpr Method kMethod = Method::METHOD;
  if constexpr (kMethod == Method::kQsort) {
    std::qsort(keys, count, sizeof *keys, [](const void* a, const void* b) {
      const uint32_t left = *static_cast<const uint32_t*>(a);
      const uint32_t right = *static_cast<const uint32_t*>(b);
      return left < right ? -1 : (left > right ? 1 : 0);
    });
  } else if constexpr (kMethod == Method::kStd) {
    std::sort(keys, keys + count);
  } else {
    RadixSort<BITS>(keys, count);
  }
}
