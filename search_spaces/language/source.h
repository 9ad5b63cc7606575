#pragma once

#include <cstddef>
#include <string>

#include "search_spaces/error.h"

namespace hone {

struct Source {
  std::string name;  // as diagnostics print it
  std::string text;
};

// An Error that already says where in a source it arose.
class SourceError : public Error {
 public:
  using Error::Error;
};

// Throws SourceError: "name:line:column: message", the line, and a caret under byte `offset`.
[[noreturn]] void FailAt(const Source& source, size_t offset, const std::string& message);

}  // namespace hone
