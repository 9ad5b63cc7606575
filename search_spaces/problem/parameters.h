// The tuning parameters of a user's own source, and the conditions on them.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "search_spaces/grid.h"
#include "search_spaces/problem/formula.h"

namespace hone {

// A value for each parameter.
using Configuration = std::vector<python::Value>;

struct Parameters {
  std::vector<python::Variable> variables;  // numbers ascending, and no value twice
  Positions defaults;
  std::vector<python::Formula> conditions;  // one that divides by zero does not hold
};

// It refers to `parameters`. A knob's value is the parameter's if those are all integers, or else its
// position.
std::unique_ptr<GridSpace> MakeParameterSpace(const Parameters& parameters);

// A configuration's schedule is a JSON object, by name and value.
std::string ScheduleOf(const Parameters& parameters, const Configuration& configuration);
// Throws Error unless it is a valid point: so a database's text never reaches a compiler.
Configuration ConfigurationOf(const Parameters& parameters, std::string_view schedule);
// Throws Error if the space is empty.
Configuration DefaultConfiguration(const Parameters& parameters);

// As the value stands in source code.
std::string SourceText(const python::Value& value);

// Each value's source text, by name.
using Macros = std::map<std::string, std::string>;

// Replaces each ${NAME}. With `bare`, also each NAME that is a word of its own in LLVM IR or MLIR, outside
// quotes.
std::string Substitute(std::string_view text, const Macros& macros, bool bare);

}  // namespace hone
