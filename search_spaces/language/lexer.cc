#include "search_spaces/language/lexer.h"

#include <algorithm>
#include <array>

namespace hone {
namespace {

constexpr std::array<std::string_view, 7> kPairs = {"->", "<=", ">=", "==", "!=", "//", ">>"};
constexpr std::string_view kSingles = "()[]{}<>,:=+-*/%&";
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsNamePart(char c) { return IsDigit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

// A number takes in letters too, so that "2x" is reported as one bad number.
size_t WordLength(std::string_view rest, bool number) {
  size_t length = 1;
  for (; length < rest.size(); ++length) {
    const char c = rest[length];
    const bool exponent_sign = (c == '+' || c == '-') && (rest[length - 1] == 'e' || rest[length - 1] == 'E');
    if (!IsNamePart(c) && !(number && (c == '.' || exponent_sign))) break;
  }
  return length;
}

Token Scan(const Source& source, size_t offset) {
  const std::string_view rest = std::string_view(source.text).substr(offset);
  const char first = rest[0];
  if (IsDigit(first) || (first == '.' && rest.size() > 1 && IsDigit(rest[1]))) {
    return {Token::Kind::kNumber, rest.substr(0, WordLength(rest, true)), offset};
  }
  if (IsNamePart(first)) return {Token::Kind::kName, rest.substr(0, WordLength(rest, false)), offset};
  if (std::ranges::find(kPairs, rest.substr(0, 2)) != kPairs.end()) {
    return {Token::Kind::kSymbol, rest.substr(0, 2), offset};
  }
  if (kSingles.find(first) != std::string_view::npos)
    return {Token::Kind::kSymbol, rest.substr(0, 1), offset};
  if (first == ';') FailAt(source, offset, "unexpected ';'; a statement ends at the end of its line");
  if (first > ' ' && first <= '~') FailAt(source, offset, fmt::format("unexpected character '{}'", first));
  FailAt(source, offset, "unexpected character; outside comments a kernel is plain ASCII");
}

}  // namespace

std::vector<Token> Tokenize(const Source& source) {
  const std::string_view text = source.text;
  std::vector<Token> tokens;
  bool starts_line = true;
  for (size_t offset = 0; offset < text.size();) {
    const char c = text[offset];
    if (c == '#') {
      offset = std::min(text.find('\n', offset), text.size());
    } else if (c == ' ' || (c >= '\t' && c <= '\r')) {
      starts_line |= c == '\n';
      ++offset;
    } else if (text.substr(offset).starts_with(kNoBreakSpace)) {
      offset += kNoBreakSpace.size();
    } else {
      tokens.push_back(Scan(source, offset));
      tokens.back().starts_line = std::exchange(starts_line, false);
      offset += tokens.back().text.size();
    }
  }
  tokens.push_back({.offset = text.size(), .starts_line = true});
  return tokens;
}

}  // namespace hone
