// Reads a hand-written JSON file, with errors that say where. Keys and keywords may be in any letter case.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "search_spaces/problem/formula.h"

namespace hone {

nlohmann::ordered_json ToJson(const python::Value& value);
// Of a number, a bool or a string. Throws Error.
python::Value FromJson(const nlohmann::ordered_json& json);

// It refers to the JSON. Methods throw Error.
class Field {
 public:
  explicit Field(const nlohmann::ordered_json& json, std::string place = "")
      : json_(&json), place_(std::move(place)) {}

  // Null counts as absent. A key one slip away from an absent one is an error.
  std::optional<Field> Find(std::string_view key) const;
  Field Get(std::string_view key) const;
  // The elements of a list; a lone value counts as a list of one.
  std::vector<Field> Items() const;
  std::vector<Field> Items(std::string_view key) const;

  bool IsText() const;
  std::string Text() const;
  python::Value Literal() const;
  // Of a string, or a number.
  python::Formula ToFormula(const python::Names& names) const;
  // Of a formula that no tuned parameter enters.
  python::Value Constant(const python::Names& names) const;
  int64_t Whole(const python::Names& names, int64_t least, int64_t most) const;
  double Number() const;
  // Which of `keywords` the string is.
  int Keyword(const std::vector<std::string>& keywords) const;

  [[noreturn]] void Refuse(std::string_view problem) const;

  // Puts the place before the message of an Error that `action` throws.
  template <typename Action>
  auto Placed(const Action& action) const try {
    return action();
  } catch (const Error& error) {
    Refuse(error.what());
  }

 private:
  const nlohmann::ordered_json* json_;
  std::string place_;  // such as "KernelSpecification.Arguments[2]"
};

}  // namespace hone
