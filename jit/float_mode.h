#pragma once

#include <cfenv>

namespace hone::jit {

// Puts back this thread's rounding mode, its handling of subnormals and its traps, which others' code may
// change.
class FloatModeGuard {
 public:
  FloatModeGuard() { std::fegetenv(&saved_); }
  FloatModeGuard(const FloatModeGuard&) = delete;
  FloatModeGuard& operator=(const FloatModeGuard&) = delete;
  ~FloatModeGuard() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

}  // namespace hone::jit
