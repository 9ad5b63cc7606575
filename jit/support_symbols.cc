#include "jit/support_symbols.h"

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

// The compiler's support library has these, but a process does not export them. Only their addresses
// are taken.
#if defined(__x86_64__)
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" void __extendhfsf2();
extern "C" void __truncsfhf2();
extern "C" void __truncdfhf2();
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
#endif

namespace hone::jit {

namespace {

// Code calls this where the processor has no bf16 conversion, and older support libraries lack it. The result
// is in the low bits of a float's register.
float TruncateToBrain(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::bit_cast<float>(std::isnan(value) ? bits >> 16 | 0x40
                                                : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

}  // namespace

std::map<std::string, void*> SupportSymbols() {
  std::map<std::string, void*> symbols;
  const auto add = [&](const char* name, auto* function) {
    symbols[name] = reinterpret_cast<void*>(function);
  };
  add("memcpy", std::memcpy);
  add("memmove", std::memmove);
  add("memset", std::memset);
  add("__truncsfbf2", TruncateToBrain);
  add("floorf", floorf);
  add("floor", static_cast<double (*)(double)>(floor));
  add("rintf", rintf);
  add("rint", static_cast<double (*)(double)>(rint));
  add("fmaf", fmaf);
  add("fma", static_cast<double (*)(double, double, double)>(fma));
#if defined(__x86_64__)
  add("__extendhfsf2", __extendhfsf2);
  add("__truncsfhf2", __truncsfhf2);
  add("__truncdfhf2", __truncdfhf2);
#endif
  return symbols;
}

}  // namespace hone::jit
