// Reading and quoting users' text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "search_spaces/error.h"
#include "search_spaces/input_limits.h"

namespace hone {

class NotText : public Error {
 public:
  using Error::Error;
};

// The file as UTF-8 with no byte-order mark and with line feeds for line ends. Throws Error if it
// cannot be read, is not text, or exceeds the limit.
std::string ReadTextFile(const std::string& path, int64_t most_bytes = kMaxTextFileBytes);

// The whole of `text` as a decimal number, or nothing.
std::optional<int64_t> ParseInteger(std::string_view text);
std::optional<double> ParseNumber(std::string_view text);

// Splits at every `separator`, keeping empty pieces.
std::vector<std::string> Split(std::string_view text, char separator);

std::string Join(const std::vector<std::string>& pieces, std::string_view separator = ", ");

// "; did you mean 'x'?" for the known name that `name` most likely misspells, or "".
std::string Suggest(std::string_view name, const std::vector<std::string>& known);

// 128 bits of BLAKE3, in hexadecimal.
std::string Hash(std::string_view bytes);

}  // namespace hone
