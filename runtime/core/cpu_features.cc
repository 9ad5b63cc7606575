#include "runtime/core/cpu_features.h"

#include <array>
#include <cstdint>

#ifdef __x86_64__
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

namespace hone {
namespace {

#ifdef __x86_64__

enum Word : uint8_t { kEax, kEbx, kEcx, kEdx };
// The registers that the system must save, as bits of XCR0.
constexpr unsigned kYmm = 0x06;
constexpr unsigned kZmm = 0xE6;

struct Feature {
  std::string_view name;
  unsigned leaf;
  unsigned subleaf;
  Word word;
  int bit;
  unsigned state = 0;
};

// clang-format off
constexpr auto kFeatures = std::to_array<Feature>({
    {"sse3", 1, 0, kEcx, 0}, {"ssse3", 1, 0, kEcx, 9}, {"sse4.1", 1, 0, kEcx, 19}, {"sse4.2", 1, 0, kEcx, 20},
    {"movbe", 1, 0, kEcx, 22}, {"popcnt", 1, 0, kEcx, 23}, {"lzcnt", 0x80000001, 0, kEcx, 5},
    {"sse4a", 0x80000001, 0, kEcx, 6}, {"bmi", 7, 0, kEbx, 3}, {"bmi2", 7, 0, kEbx, 8}, {"gfni", 7, 0, kEcx, 8},
    {"fma", 1, 0, kEcx, 12, kYmm}, {"avx", 1, 0, kEcx, 28, kYmm}, {"f16c", 1, 0, kEcx, 29, kYmm},
    {"avx2", 7, 0, kEbx, 5, kYmm}, {"avxvnni", 7, 1, kEax, 4, kYmm}, {"avxifma", 7, 1, kEax, 23, kYmm},
    {"avxvnniint8", 7, 1, kEdx, 4, kYmm}, {"avxneconvert", 7, 1, kEdx, 5, kYmm}, {"avxvnniint16", 7, 1, kEdx, 10, kYmm},
    {"avx512f", 7, 0, kEbx, 16, kZmm}, {"avx512dq", 7, 0, kEbx, 17, kZmm}, {"avx512ifma", 7, 0, kEbx, 21, kZmm},
    {"avx512cd", 7, 0, kEbx, 28, kZmm}, {"avx512bw", 7, 0, kEbx, 30, kZmm}, {"avx512vl", 7, 0, kEbx, 31, kZmm},
    {"avx512vbmi", 7, 0, kEcx, 1, kZmm}, {"avx512vbmi2", 7, 0, kEcx, 6, kZmm}, {"avx512vnni", 7, 0, kEcx, 11, kZmm},
    {"avx512bitalg", 7, 0, kEcx, 12, kZmm}, {"avx512vpopcntdq", 7, 0, kEcx, 14, kZmm},
    {"avx512fp16", 7, 0, kEdx, 23, kZmm}, {"avx512bf16", 7, 1, kEax, 5, kZmm},
});
// clang-format on

bool Has(const Feature& feature) {
  const auto bit = [](unsigned leaf, unsigned subleaf, Word word, int position) {
    std::array<unsigned, 4> words{};
    return __get_cpuid_count(leaf, subleaf, &words[kEax], &words[kEbx], &words[kEcx], &words[kEdx]) != 0 &&
           (words[word] >> position & 1) != 0;
  };
  constexpr int kSystemSavesState = 27;
  unsigned saved = 0;
  if (bit(1, 0, kEcx, kSystemSavesState)) __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  return bit(feature.leaf, feature.subleaf, feature.word, feature.bit) &&
         (saved & feature.state) == feature.state;
}

#else

// A bit of Linux's AT_HWCAP or AT_HWCAP2.
struct Feature {
  std::string_view name;
  unsigned long word;
  int bit;
};

constexpr auto kFeatures = std::to_array<Feature>({{"fullfp16", AT_HWCAP, 10},
                                                   {"dotprod", AT_HWCAP, 20},
                                                   {"sve", AT_HWCAP, 22},
                                                   {"sve2", AT_HWCAP2, 1},
                                                   {"i8mm", AT_HWCAP2, 13},
                                                   {"bf16", AT_HWCAP2, 14}});

bool Has(const Feature& feature) { return (getauxval(feature.word) >> feature.bit & 1) != 0; }

#endif

}  // namespace

std::string MissingCpuFeatures(std::string_view features) {
  const std::string listed = "," + std::string(features) + ",";
  std::string missing;
  for (const Feature& feature : kFeatures) {
    if (listed.find("," + std::string(feature.name) + ",") != std::string::npos && !Has(feature))
      missing.append(missing.empty() ? "" : ",").append(feature.name);
  }
  return missing;
}

}  // namespace hone
