#include "search_spaces/text.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <memory>
#include <system_error>

#include "search_spaces/error.h"

namespace hone {
namespace {

template <typename Number>
std::optional<Number> ParseWhole(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

std::string ReadBytes(const std::string& path, int64_t most_bytes) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  std::string bytes;
  std::array<char, 1 << 14> block{};
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    bytes.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (std::ssize(bytes) > most_bytes) {
      Fail("{} is larger than the limit of {} MiB", path, most_bytes >> 20);
    }
  }
  if (!file || std::ferror(file.get()) != 0) {
    Fail("cannot read {}: {}", path, std::generic_category().message(errno));
  }
  return bytes;
}

}  // namespace

std::string ReadTextFile(const std::string& path, int64_t most_bytes) {
  const std::string bytes = ReadBytes(path, most_bytes);
  if (bytes.find('\0') != std::string::npos) throw NotText(path + " is not UTF-8 text; save it as UTF-8");
  llvm::StringRef rest = bytes;
  rest.consume_front("\xEF\xBB\xBF");
  if (!rest.contains('\r')) return rest.str();
  std::string text;
  for (size_t i = 0; i < rest.size(); ++i) {
    if (!rest.substr(i).starts_with("\r\n")) text += rest[i] == '\r' ? '\n' : rest[i];
  }
  return text;
}

std::optional<int64_t> ParseInteger(std::string_view text) { return ParseWhole<int64_t>(text); }

std::optional<double> ParseNumber(std::string_view text) {
  const std::optional<double> value = ParseWhole<double>(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::vector<std::string> Split(std::string_view text, char separator) {
  llvm::SmallVector<llvm::StringRef> pieces;
  llvm::StringRef(text).split(pieces, separator);
  return {pieces.begin(), pieces.end()};
}

std::string Join(const std::vector<std::string>& pieces, std::string_view separator) {
  return llvm::join(pieces, separator);
}

std::string Suggest(std::string_view name, const std::vector<std::string>& known) {
  const std::string* nearest = nullptr;
  size_t fewest_edits = name.size() / 3 + 1;
  for (const std::string& other : known) {
    const size_t edits = llvm::StringRef(name).edit_distance_insensitive(other, true, 8);
    if (edits < fewest_edits) {
      fewest_edits = edits;
      nearest = &other;
    }
  }
  return nearest != nullptr ? fmt::format("; did you mean '{}'?", *nearest) : "";
}

std::string Hash(std::string_view bytes) {
  return llvm::toHex(llvm::BLAKE3::hash<16>(llvm::arrayRefFromStringRef(bytes)), /*LowerCase=*/true);
}

}  // namespace hone
