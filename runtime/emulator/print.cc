#include "runtime/emulator/print.h"

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <string>

#include "search_spaces/arithmetic.h"

namespace hone::emulator {

int Print(const char* format, const char* values) {
  int count = 0;
  int64_t offset = 0;
  while (*format != '\0') {
    if (*format != '%' || format[1] == '%') {
      std::putchar(*format);
      format += *format == '%' ? 2 : 1;
      continue;
    }
    const size_t length = 1 + std::strspn(format + 1, "#0123456789.+- hlz");
    const char kind = format[length];
    if (kind == '\0' || std::strchr("aAeEfFgGcdiouxXps", kind) == nullptr) return -1;
    const std::string conversion(format, length + 1);
    const auto print = [&](auto value) {
      offset = RoundUp(offset, sizeof value) + sizeof value;
      std::memcpy(&value, values + offset - sizeof value, sizeof value);
      std::printf(conversion.c_str(), value);
    };
    if (std::strchr("aAeEfFgG", kind) != nullptr) {
      print(0.0);
    } else {
      conversion.find_first_of("lzps") != std::string::npos ? print(int64_t{0}) : print(0);
    }
    format += length + 1;
    ++count;
  }
  return count;
}

}  // namespace hone::emulator
