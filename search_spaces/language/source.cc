#include "search_spaces/language/source.h"

#include <algorithm>
#include <string_view>

namespace hone {

void FailAt(const Source& source, size_t offset, const std::string& message) {
  constexpr size_t kContextBytes = 80;
  const std::string_view text = source.text;
  const std::string_view before = text.substr(0, offset);
  const size_t column = before.size() - (before.rfind('\n') + 1);
  const size_t shown = std::min(column, kContextBytes);
  std::string line(text.substr(before.size() - shown, 2 * kContextBytes));
  line = line.substr(0, line.find('\n'));
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
  throw SourceError(fmt::format("{}:{}:{}: {}\n  {}\n  {:>{}}", source.name,
                                std::ranges::count(before, '\n') + 1, column + 1, message, line, '^',
                                shown + 1));
}

}  // namespace hone
