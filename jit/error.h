#pragma once

#include <stdexcept>

namespace hone::jit {

// Invalid IR, an unknown target or pass, or an object that does not link.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The object is sound, but a library is missing.
class UndefinedSymbol : public Error {
 public:
  using Error::Error;
};

}  // namespace hone::jit
