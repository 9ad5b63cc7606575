// Turns llvm::Error into jit::Error where it arises.
#pragma once

#include <llvm/Support/Error.h>

#include <string>

#include "jit/error.h"

namespace hone::jit {

inline void Check(llvm::Error error, const std::string& doing) {
  if (error) throw Error(doing + ": " + llvm::toString(std::move(error)));
}

template <typename Value>
Value Check(llvm::Expected<Value> value, const std::string& doing) {
  Check(value.takeError(), doing);
  return std::forward<Value>(*value);
}

}  // namespace hone::jit
