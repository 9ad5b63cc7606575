#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "search_spaces/space.h"

namespace hone {

// How the rules of a space ask for knobs: under a prefix, and only where there is a choice.
class Asker {
 public:
  explicit Asker(const Chooser& choose, std::string prefix = "")
      : choose_(choose), prefix_(std::move(prefix)) {}

  Asker Under(const std::string& prefix) const { return Asker(choose_, prefix_ + prefix); }

  // One of `values` and `preferred`, which may come in any order and repeat.
  int64_t Size(std::string_view name, std::vector<int64_t> values, int64_t preferred,
               std::string_view about) const {
    return Ask(name, std::move(values), preferred, true, about);
  }
  int64_t Kind(std::string_view name, std::vector<int64_t> values, int64_t preferred,
               std::string_view about) const {
    return Ask(name, std::move(values), preferred, false, about);
  }
  bool Whether(std::string_view name, bool preferred, std::string_view about) const {
    return Kind(name, {0, 1}, preferred ? 1 : 0, about) != 0;
  }

 private:
  int64_t Ask(std::string_view name, std::vector<int64_t> values, int64_t preferred, bool ordered,
              std::string_view about) const {
    values.push_back(preferred);
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
    if (values.size() == 1) return preferred;
    return choose_({prefix_ + std::string(name), values, preferred, ordered, about});
  }

  const Chooser& choose_;
  std::string prefix_;
};

}  // namespace hone
