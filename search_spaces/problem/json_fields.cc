#include "search_spaces/problem/json_fields.h"

#include <llvm/ADT/StringRef.h>

#include <nlohmann/json.hpp>

#include "search_spaces/arithmetic.h"
#include "search_spaces/text.h"

namespace hone {

using Json = nlohmann::ordered_json;
using python::Value;

Json ToJson(const Value& value) {
  if (const auto* whole = value.As<int64_t>()) return *whole;
  if (const auto* truth = value.As<bool>()) return *truth;
  if (const auto* text = value.As<std::string>()) return *text;
  return ToFloat(value);
}

Value FromJson(const Json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_string()) return json.get<std::string>();
  if (!json.is_number()) Fail("expected a number, a string, true or false, not {}", json.type_name());
  if (json.is_number_float() || (json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX))
    return json.get<double>();
  return json.get<int64_t>();
}

void Field::Refuse(std::string_view problem) const {
  Fail("{}{}{}", place_, place_.empty() ? "" : ": ", problem);
}

std::optional<Field> Field::Find(std::string_view key) const {
  if (!json_->is_object()) Refuse(fmt::format("expected an object, not {}", json_->type_name()));
  std::optional<Field> found;
  std::string near;
  for (const auto& item : json_->items()) {
    const llvm::StringRef given = llvm::StringRef(item.key()).trim();
    if (item.value().is_null()) continue;
    if (given.equals_insensitive(key)) {
      if (found) Refuse(fmt::format("{} is given twice", key));
      found = Field(item.value(), fmt::format("{}{}{}", place_, place_.empty() ? "" : ".", key));
    } else if (key.size() > 3 && key.back() > 'Z' && given.edit_distance_insensitive(key, true, 1) == 1) {
      near = given;
    }
  }
  if (!found && !near.empty()) Refuse(fmt::format("unknown key '{}'; did you mean '{}'?", near, key));
  return found;
}

Field Field::Get(std::string_view key) const {
  const std::optional<Field> found = Find(key);
  if (!found) Refuse(fmt::format("{} is missing", key));
  return *found;
}

std::vector<Field> Field::Items() const {
  if (!json_->is_array()) return {*this};
  std::vector<Field> items;
  for (const Json& item : *json_) items.emplace_back(item, fmt::format("{}[{}]", place_, items.size()));
  return items;
}

std::vector<Field> Field::Items(std::string_view key) const {
  const std::optional<Field> found = Find(key);
  return found ? found->Items() : std::vector<Field>();
}

bool Field::IsText() const { return json_->is_string(); }

std::string Field::Text() const {
  if (!IsText()) Refuse(fmt::format("expected a string, not {}", json_->type_name()));
  return llvm::StringRef(json_->get_ref<const std::string&>()).trim().str();
}

Value Field::Literal() const {
  return Placed([&] { return FromJson(*json_); });
}

python::Formula Field::ToFormula(const python::Names& names) const {
  const std::string text = IsText() ? Text() : Repr(Literal());
  return Placed([&] { return python::Formula(text, names); });
}

Value Field::Constant(const python::Names& names) const {
  const python::Formula formula = ToFormula(names);
  if (!formula.uses().empty()) {
    Refuse(fmt::format("it must be the same for every configuration; write max({0}) for {0}",
                       names.variables[formula.uses()[0]].name));
  }
  return Placed([&] { return formula.Evaluate(); });
}

int64_t Field::Whole(const python::Names& names, int64_t least, int64_t most) const {
  const Value value = Constant(names);
  const int64_t whole = Placed([&] { return Truncate(value); });
  if (whole < least || whole > most || static_cast<double>(whole) != ToFloat(value))
    Refuse(fmt::format("{} is not a whole number from {} to {}", Repr(value), least, most));
  return whole;
}

double Field::Number() const {
  const Value value = Constant({});
  return Placed([&] { return ToFloat(value); });
}

int Field::Keyword(const std::vector<std::string>& keywords) const {
  const std::string text = Text();
  for (int i = 0; i < Count(keywords); ++i) {
    if (llvm::StringRef(text).equals_insensitive(keywords[i])) return i;
  }
  Refuse(fmt::format("'{:.60}' is not one of {}{}", text, Join(keywords), Suggest(text, keywords)));
}

}  // namespace hone
