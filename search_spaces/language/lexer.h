#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "search_spaces/language/source.h"

namespace hone {

struct Token {
  enum class Kind : uint8_t { kName, kNumber, kSymbol, kEnd };

  Kind kind = Kind::kEnd;
  std::string_view text;  // points into the Source
  size_t offset = 0;
  bool starts_line = false;
};

// The last token is kEnd. Comments and white space are dropped.
std::vector<Token> Tokenize(const Source& source);

}  // namespace hone
