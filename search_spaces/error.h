#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace hone {

// Bad input or a bad environment. The message names the value and, where there is one, the fix.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename... Args>
[[noreturn]] void Fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

// A bug in hone. It is an exception so that the C API can return it as an error code.
[[noreturn]] inline void CheckFailed(const char* condition, const char* file, int line) {
  throw std::logic_error(fmt::format("internal error: {} does not hold at {}:{}", condition, file, line));
}

}  // namespace hone

#define HONE_CHECK(condition) ((condition) ? void() : ::hone::CheckFailed(#condition, __FILE__, __LINE__))
#define HONE_UNREACHABLE() ::hone::CheckFailed("unreachable", __FILE__, __LINE__)
