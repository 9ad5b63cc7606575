#pragma once

#include <stdexcept>

namespace hone::jit {

// Invalid IR, an unknown target or pass, or an object that does not link.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace hone::jit
