#include "search_spaces/problem/parameters.h"

#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "search_spaces/arithmetic.h"
#include "search_spaces/problem/json_fields.h"

namespace hone {
namespace {

using Json = nlohmann::ordered_json;
using python::Value;

bool Holds(const python::Formula& condition, const Configuration& configuration) try {
  return IsTrue(condition.Evaluate(configuration));
} catch (const python::DivisionByZero&) {
  return false;
}

Configuration At(const Parameters& parameters, const Positions& positions) {
  Configuration configuration;
  for (size_t i = 0; i < parameters.variables.size(); ++i)
    configuration.push_back(parameters.variables[i].values[positions[i]]);
  return configuration;
}

}  // namespace

std::unique_ptr<GridSpace> MakeParameterSpace(const Parameters& parameters) {
  Grid grid{.schedule = [&](const Positions& positions) {
    return ScheduleOf(parameters, At(parameters, positions));
  }};
  for (const auto& [name, values] : parameters.variables) {
    Grid::Dimension dimension{
        name, {}, parameters.defaults[grid.dimensions.size()], values[0].As<std::string>() == nullptr};
    const bool whole =
        std::ranges::all_of(values, [](const Value& value) { return value.As<int64_t>() != nullptr; });
    for (const Value& value : values)
      dimension.values.push_back(whole ? ToInteger(value) : Count(dimension.values));
    grid.dimensions.push_back(std::move(dimension));
  }
  for (const python::Formula& condition : parameters.conditions) {
    auto holds = [&, configuration =
                         Configuration(parameters.variables.size())](const Positions& positions) mutable {
      for (const int i : condition.uses()) configuration[i] = parameters.variables[i].values[positions[i]];
      return Holds(condition, configuration);
    };
    grid.constraints.push_back({condition.text(), condition.uses(), holds});
  }
  return std::make_unique<GridSpace>(std::move(grid));
}

std::string ScheduleOf(const Parameters& parameters, const Configuration& configuration) {
  Json json = Json::object();
  for (size_t i = 0; i < configuration.size(); ++i)
    json[parameters.variables[i].name] = ToJson(configuration[i]);
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Configuration ConfigurationOf(const Parameters& parameters, std::string_view schedule) {
  Json json = Json::parse(schedule, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) Fail("the schedule is not a JSON object of parameters and their values");
  Configuration configuration;
  for (const auto& [name, values] : parameters.variables) {
    if (!json.contains(name) && values.size() > 1) Fail("the schedule has no value for {}", name);
    const Value given = json.contains(name) ? FromJson(json[name]) : values[0];
    const auto found = std::ranges::find_if(
        values, [&](const Value& value) { return IsTrue(Apply(python::Operator::kEqual, value, given)); });
    if (found == values.end()) Fail("{:.60} is not among the values of {}", Repr(given), name);
    configuration.push_back(*found);
    json.erase(name);
  }
  if (!json.empty()) Fail("the problem has no parameter '{:.60}'", json.begin().key());
  for (const python::Formula& condition : parameters.conditions) {
    if (!Holds(condition, configuration)) Fail("the schedule breaks the condition {}", condition.text());
  }
  return configuration;
}

Configuration DefaultConfiguration(const Parameters& parameters) {
  return At(parameters, MakeParameterSpace(parameters)->Preferred());
}

std::string SourceText(const Value& value) {
  if (const auto* text = value.As<std::string>()) return *text;
  return value.As<bool>() != nullptr ? std::to_string(ToInteger(value)) : Repr(value);
}

std::string Substitute(std::string_view text, const Macros& macros, bool bare) {
  // A sigil makes a word the name of something else.
  const auto in_word = [](char c) { return llvm::isAlnum(c) || llvm::StringRef("_.%@#!^").contains(c); };
  std::string result;
  bool quoted = false;
  for (llvm::StringRef rest = text; !rest.empty();) {
    llvm::StringRef token = in_word(rest[0]) ? rest.take_while(in_word) : rest.take_front();
    llvm::StringRef name = bare && !quoted ? token : "";
    if (rest.starts_with("${")) {
      name = rest.drop_front(2).take_while(in_word);
      if (rest.substr(2 + name.size()).starts_with('}')) token = rest.take_front(name.size() + 3);
      if (token.size() == 1) name = "";
    }
    const auto found = macros.find(name.str());
    result += found != macros.end() ? found->second : token;
    quoted = token != "\n" && quoted != (token == "\"");
    rest = rest.drop_front(token.size());
  }
  return result;
}

}  // namespace hone
