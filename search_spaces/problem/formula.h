// The subset of Python's expressions that problem files use. It can compute values, and nothing else.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "search_spaces/problem/value.h"

namespace hone::python {

struct Variable {
  std::string name;
  std::vector<Value> values;  // all that it can take: what min(name) and max(name) range over
};

// The names that a formula may use.
struct Names {
  std::span<const Variable> variables;
  std::map<std::string, Value> constants;
};

struct Term;

// Immutable, and cheap to copy.
class Formula {
 public:
  Formula() : Formula("0", {}) {}
  // Throws Error, with the column, for bad syntax or an unknown name.
  Formula(std::string_view text, const Names& names);

  // `variables` has a value for each that it uses, by position. Throws Error.
  Value Evaluate(std::span<const Value> variables = {}) const;

  const std::string& text() const { return text_; }
  // The positions of the variables that it uses, ascending. One with a single value counts as a constant.
  const std::vector<int>& uses() const { return uses_; }

 private:
  std::string text_;
  std::vector<int> uses_;
  std::shared_ptr<const Term> root_;
};

}  // namespace hone::python
