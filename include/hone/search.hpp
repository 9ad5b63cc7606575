// hone's search, for a space and a cost of your own. It is in libhone_search, which has no compiler and no
// database.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace hone::search {

// A value for each parameter, by name.
using Configuration = std::map<std::string, int64_t>;

struct Parameter {
  std::string name;
  std::vector<int64_t> values;  // the first is tried first
  bool ordered = true;          // whether near values behave alike
};

struct Constraint {
  std::string name;                     // for the message if nothing is valid
  std::vector<std::string> parameters;  // those that `holds` is given
  std::function<bool(const Configuration&)> holds;
};

struct Options {
  int64_t trials = 200;             // at most
  std::string strategy = "guided";  // or random, exhaustive or genetic
  uint64_t seed = 0;
};

struct Trial {
  Configuration configuration;
  std::optional<double> cost;  // none if it failed
};

struct Result {
  std::vector<Trial> trials;  // in order; no configuration occurs twice
  std::optional<Trial> best;  // none if all failed
};

// A cost is positive, such as a time. Nothing, NaN or infinity means that the configuration failed.
using Cost = std::function<std::optional<double>(const Configuration&)>;

// Calls `cost` on this thread, and passes on what it throws. Throws std::runtime_error for a bad or empty
// space, an unknown strategy, or a cost that is not positive.
__attribute__((visibility("default"))) Result Minimize(const std::vector<Parameter>& parameters,
                                                       const std::vector<Constraint>& constraints,
                                                       const Cost& cost, const Options& options = {});

}  // namespace hone::search
