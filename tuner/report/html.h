// HTML in which users' text can only be text, and shows no absolute path.
#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "tuner/report/paths.h"

namespace hone {

struct Html {
  std::string markup;

  Html& operator+=(const Html& more) {
    markup += more.markup;
    return *this;
  }
};

std::string Escape(std::string_view text);

// `pattern` is markup. Numbers and Html arguments stand as they are, and anything else is escaped.
template <typename... Arguments>
Html Markup(std::string_view pattern, const Arguments&... arguments) {
  const auto safe = []<typename Argument>(const Argument& argument) {
    if constexpr (std::is_same_v<Argument, Html>) {
      return argument.markup;
    } else if constexpr (std::is_arithmetic_v<Argument>) {
      return argument;
    } else {
      return Escape(WithoutAbsolutePaths(argument));
    }
  };
  return {fmt::format(fmt::runtime(pattern), safe(arguments)...)};
}

// The first row is the heading. `alignment` has an 'l' or an 'r' for each column. With no other row it is
// `instead`.
Html Table(std::string_view alignment, const std::vector<std::vector<std::string>>& rows,
           std::string_view instead);

// A whole page, which loads nothing and runs nothing.
std::string Page(std::string_view title, const Html& body);

}  // namespace hone
