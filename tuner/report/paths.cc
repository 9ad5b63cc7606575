#include "tuner/report/paths.h"

#include <llvm/ADT/StringExtras.h>

#include <algorithm>

namespace hone {
namespace {

using llvm::StringRef;

// How QuoteWord writes an apostrophe inside quotes.
constexpr llvm::StringLiteral kQuotedApostrophe = R"('"'"')";

// Whether a slash after `before` is the root. One after a name or a closing bracket, as in BM_Sort<int>/8, is
// not, and neither are those of a URL.
bool StartsPath(StringRef before, StringRef rest) {
  if (before.ends_with(":") && rest.starts_with("//") && !rest.starts_with("///")) return false;
  if (before.ends_with(":/") && !rest.starts_with("//")) return false;
  const bool follows_option =
      before.ends_with("-I") || before.ends_with("-L") || before.ends_with("-isystem");
  return before.empty() || follows_option || StringRef(" \t\n'\"`([{<=,;:/").contains(before.back());
}

size_t QuotedLength(StringRef rest, char quote) {
  size_t end = rest.find(quote);
  while (end != StringRef::npos && rest.substr(end).starts_with(kQuotedApostrophe))
    end = rest.find(quote, end + kQuotedApostrophe.size());
  return end;
}

// A folder's name may have spaces, so a path with no quotes goes on while a later word has a slash; but not
// past a colon, nor into another path, an option or a setting.
size_t UnquotedLength(StringRef rest) {
  size_t end = rest.find_first_of(":\"");
  for (size_t space = rest.find(' '); space < std::min(end, rest.size()); space = rest.find(' ', space + 1)) {
    const StringRef word = rest.drop_front(space + 1).split(' ').first;
    const bool starts_anew = word.find_first_of("/'") == 0 || word.contains("-I/") || word.contains("-L/") ||
                             word.contains("(/") || word.contains('=');
    if (starts_anew) end = space;
  }
  const StringRef reach = rest.take_front(end);
  return std::min(reach.size(), reach.find(' ', reach.rfind('/')));
}

StringRef PathAt(StringRef before, StringRef rest) {
  const StringRef line = rest.split('\n').first;
  const bool quoted = before.ends_with("'") || before.ends_with("\"");
  const size_t length = quoted ? QuotedLength(line, before.back()) : StringRef::npos;
  return line.take_front(length != StringRef::npos ? length : UnquotedLength(line));
}

}  // namespace

std::string WithoutAbsolutePaths(std::string_view text) {
  const StringRef all = text;
  std::string shown;
  for (size_t at = 0; at < all.size();) {
    const StringRef before = all.take_front(at);
    const StringRef rest = all.drop_front(at);
    // A slash before a space or a number is a division.
    const bool has_name = rest.size() > 1 && !llvm::isSpace(rest[1]) &&
                          (!llvm::isDigit(rest[1]) || rest.split(' ').first.count('/') > 1);
    if (rest[0] != '/' || !has_name || !StartsPath(before, rest)) {
      shown += all[at++];
      continue;
    }
    const StringRef path = PathAt(before, rest);
    shown += path.rtrim('/').rsplit('/').second;
    at += path.size();
  }
  return shown;
}

}  // namespace hone
