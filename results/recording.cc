#include "results/recording.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "results/foreign_json.h"
#include "results/records.h"
#include "search_spaces/arithmetic.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

using Json = nlohmann::ordered_json;
using Event = Json::parse_event_t;

constexpr int kMaxJsonDepth = 32;
// Kernel Tuner's older caches give a failure this time.
constexpr double kFailedTime = 1e20;
constexpr const char* kKernelTunerUnit = "ms";
// A rate is computed from the time, so two that should be equal differ only by rounding.
constexpr double kRateRounding = 1e-6;

// Calls `visit` for each result, with "cache" or "results" for its section, and returns the file's other
// entries. So memory never holds the whole file's tree. With no `visit`, results are skipped.
Json Parse(const std::string& text, const std::function<void(const std::string&, const Json&)>& visit) {
  Json header = Json::object();
  std::string section;
  const auto on_event = [&](int depth, Event event, const Json& parsed) {
    if (depth > kMaxJsonDepth) Fail("it is nested too deeply");
    if (depth == 1 && event == Event::key) section = parsed;
    if (section != "cache" && section != "results") {
      const bool ends = event == Event::value || event == Event::array_end || event == Event::object_end;
      if (depth == 1 && ends) header[section] = parsed;
      return true;
    }
    if (depth == 2 && event == Event::object_start) return visit != nullptr;
    if (depth != 2 || event != Event::object_end) return true;
    if (visit) visit(section, parsed);
    return false;
  };
  try {
    std::ignore = Json::parse(text, on_event);
  } catch (const Json::parse_error& error) {
    // Kernel Tuner closes its cache only when it is done.
    if (section != "cache" || error.byte <= text.size()) throw;
  }
  return header;
}

// Of a measurement: a number, or a list of them for their mean. Other text names a failure.
std::optional<double> NumberOf(const Json& value) {
  if (value.is_string()) return ParseNumber(value.get<std::string>());
  if (value.is_number()) return value.get<double>();
  if (!value.is_array() || value.empty()) return std::nullopt;
  double sum = 0;
  for (const Json& one : value) sum += NumberOf(one).value_or(NAN);
  return sum / static_cast<double>(value.size());
}

std::optional<double> TimeOf(const Json& value, const std::string& unit) {
  const double time = NumberOf(value).value_or(0);
  return IsValidTime(time) && time < kFailedTime ? std::optional(time * NanosecondsIn(unit)) : std::nullopt;
}

bool NamesFailure(const Json& value) {
  return value == "ErrorConfig" || value == "InvalidConfig" || value == "CompilationFailedConfig" ||
         value == "RuntimeFailedConfig";
}

std::string MeasureName(const Json& given) {
  const std::string name = given;
  return llvm::StringRef(name).equals_insensitive("time") ? "time" : name;
}

// Such as GFLOP/s. The files do not say which way an objective improves, but a rate's is plain.
bool IsRate(std::string_view objective) { return objective.ends_with("/s"); }

[[noreturn]] void RefuseObjective(const std::string& objective) {
  Fail(
      "its objective is '{}', which does not rank the points as their time does; replay seeks the least time",
      objective);
}

// KTT writes every value of a configuration as a string.
void ReadNumbers(std::vector<Json>& values) {
  std::vector<Json> numbers;
  for (const Json& value : values) {
    if (!value.is_string()) return;
    numbers.push_back(Json::parse(value.get<std::string>(), nullptr, /*allow_exceptions=*/false));
    if (!numbers.back().is_number()) return;
  }
  if (std::set(numbers.begin(), numbers.end()).size() == std::set(values.begin(), values.end()).size())
    values = std::move(numbers);
}

class Collector {
 public:
  explicit Collector(const Json& header)
      : names_(header.value("tune_params_keys", std::vector<std::string>())),
        unit_(header.value("metadata", Json::object()).value("timeunit", "")),
        cache_objective_(header.value("objective", Json())) {
    if (unit_.empty()) unit_ = kKernelTunerUnit;
    if (const std::string version = header.value("schema_version", "1."); !version.starts_with("1."))
      Fail("its schema_version is {}, and hone reads version 1", version);
  }

  void AddCached(const Json& entry) {
    if (names_.empty()) Fail("it has a cache, but no tune_params_keys");
    const std::string objective = Objective(cache_objective_);
    if (objective != "time" && !IsRate(objective)) RefuseObjective(objective);
    Result& result = At(entry) = {};
    if (entry.contains("__error__") || std::ranges::any_of(entry, NamesFailure)) return;
    result.time_ns = TimeOf(entry.at("time"), kKernelTunerUnit);
    if (IsRate(objective)) result.rate = NumberOf(entry.value(objective, Json()));
  }

  void AddT4(const Json& entry) {
    const Json& configuration = entry.at("configuration");
    if (names_.empty()) {
      for (const auto& item : configuration.items()) names_.push_back(item.key());
    }
    if (configuration.size() != names_.size()) Fail("its configurations do not all have the same parameters");
    const std::string invalidity = llvm::StringRef(entry.value("invalidity", "correct")).lower();
    if (!llvm::is_contained({"correct", "constraints", "timeout", "compile", "runtime", "correctness"},
                            invalidity))
      Fail("unknown invalidity '{}'", invalidity);
    if (invalidity == "constraints") return;
    Result& result = At(configuration) = {};
    const Json correctness = entry.value("correctness", Json());
    if (invalidity == "correct" && correctness != 0 && correctness != false) result = Measured(entry);
  }

  RecordedSearch Finish() const {
    if (points_.empty() || names_.empty())
      Fail("it holds no results; expected a Kernel Tuner cache file or a T4 file");
    RequireRatesToFollowTimes();
    RecordedSearch recording;
    for (const auto& [values, result] : points_) recording.entries.push_back({.time_ns = result.time_ns});
    for (size_t i = 0; i < names_.size(); ++i) AddParameter(i, recording);
    std::ranges::sort(recording.entries, {}, &RecordedSearch::Entry::values);
    return recording;
  }

 private:
  struct Result {
    std::optional<double> time_ns;
    std::optional<double> rate;  // if that is the objective
  };

  // `given` is a name, a list of them, or null.
  std::string Objective(const Json& given) {
    if (given.size() > 1) Fail("it has several objectives, {}; replay seeks the least time", given.dump());
    std::string objective = given.empty() ? "time" : MeasureName(given.front());
    if (!objective_.empty() && objective != objective_)
      Fail("its results have different objectives, '{}' and '{}'", objective_, objective);
    objective_ = objective;
    return objective;
  }

  Result& At(const Json& configuration) {
    std::vector<Json> values;
    for (const std::string& name : names_) values.push_back(configuration.at(name));
    return points_[std::move(values)];
  }

  Result Measured(const Json& entry) {
    std::map<std::string, Json> measurements;
    for (const Json& one : entry.value("measurements", Json::array())) {
      if (NamesFailure(one.value("value", Json()))) return {};
      measurements.emplace(MeasureName(one.at("name")), one);
    }
    const std::string objective = Objective(entry.value("objectives", Json()));
    const Json sought = measurements.contains(objective) ? measurements[objective] : Json::object();
    if (const std::string unit = sought.value("unit", ""); FindTimeUnit(unit))
      return {TimeOf(sought.at("value"), unit)};
    if (objective != "time" && !IsRate(objective)) RefuseObjective(objective);

    Result result;
    if (IsRate(objective)) result.rate = NumberOf(sought.value("value", Json()));
    if (const auto time = measurements.find("time"); time != measurements.end()) {
      const std::string unit = time->second.value("unit", "");
      result.time_ns = TimeOf(time->second.at("value"), unit.empty() ? unit_ : unit);
    } else {
      const Json runtimes = entry.value("times", Json::object()).value("runtimes", Json());
      if (runtimes.empty()) Fail("the correct result {} has no time", entry.at("configuration").dump());
      result.time_ns = TimeOf(runtimes, unit_);
    }
    return result;
  }

  // Then the search for the highest rate is the search for the least time.
  void RequireRatesToFollowTimes() const {
    std::vector<std::pair<double, double>> rates_by_time;
    for (const auto& [values, result] : points_) {
      if (result.time_ns && result.rate) rates_by_time.emplace_back(*result.time_ns, *result.rate);
    }
    std::ranges::sort(rates_by_time);
    const auto rises = [](const auto& one, const auto& next) {
      return next.second > one.second * (1 + kRateRounding);
    };
    if (std::ranges::adjacent_find(rates_by_time, rises) != rates_by_time.end()) RefuseObjective(objective_);
  }

  void AddParameter(size_t i, RecordedSearch& recording) const {
    std::vector<Json> column;  // for each point
    for (const auto& [values, result] : points_) column.push_back(values[i]);
    ReadNumbers(column);
    std::map<Json, int> positions;
    for (const Json& value : column) positions.emplace(value, 0);
    RecordedSearch::Parameter parameter{.name = names_[i]};
    for (auto& [value, position] : positions) {
      position = Count(parameter.values);
      parameter.values.push_back(value.dump());
      parameter.numeric &= value.is_number();
    }
    recording.parameters.push_back(std::move(parameter));
    for (size_t point = 0; point < column.size(); ++point)
      recording.entries[point].values.push_back(positions.at(column[point]));
  }

  std::vector<std::string> names_;
  std::string unit_;
  Json cache_objective_;
  std::string objective_;
  std::map<std::vector<Json>, Result> points_;
};

}  // namespace

RecordedSearch ReadRecording(const std::string& path) {
  const std::string text = ReadForeignJson(path);
  try {
    // The names, the unit and the objective may come after the results.
    Collector collector(Parse(text, nullptr));
    Parse(text, [&](const std::string& section, const Json& entry) {
      if (section == "cache") {
        collector.AddCached(entry);
      } else {
        collector.AddT4(entry);
      }
    });
    return collector.Finish();
  } catch (const std::exception& error) {
    Fail("{}: {}", path, error.what());
  }
}

}  // namespace hone
