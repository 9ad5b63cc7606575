#include "results/recording.h"

#include <algorithm>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>

#include "results/foreign_json.h"
#include "results/records.h"
#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kMaxJsonDepth = 32;

// Takes each result as it is parsed, so that memory holds the points and not the file's tree.
class Collector {
 public:
  bool OnEvent(int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > kMaxJsonDepth) Fail("it is nested too deeply");
    if (depth == 1 && event == Json::parse_event_t::key) section_ = parsed;
    if (depth == 1 && event == Json::parse_event_t::array_end && section_ == "tune_params_keys")
      parsed.get_to(names_);
    if (depth == 1 && event == Json::parse_event_t::object_end && section_ == "metadata")
      unit_ = parsed.value("timeunit", "");
    if (depth != 2 || event != Json::parse_event_t::object_end) return true;
    if (section_ == "cache") Add(parsed, parsed.value("time", Json()), "");
    if (section_ == "results") AddT4(parsed);
    return false;
  }

  bool InCache() const { return section_ == "cache"; }

  RecordedSearch Finish() const {
    if (points_.empty() || names_.empty())
      Fail("it holds no results; expected a Kernel Tuner cache file or a T4 file");
    RecordedSearch recording;
    std::vector<std::map<Json, int>> positions(names_.size());
    for (size_t i = 0; i < names_.size(); ++i) {
      for (const auto& [values, time_ns] : points_) positions[i].emplace(values[i], 0);
      RecordedSearch::Parameter& parameter =
          recording.parameters.emplace_back(RecordedSearch::Parameter{.name = names_[i]});
      for (auto& [value, position] : positions[i]) {
        position = Count(parameter.values);
        parameter.values.push_back(value.dump());
        parameter.numeric &= value.is_number();
      }
    }
    for (const auto& [values, time_ns] : points_) {
      RecordedSearch::Entry& entry =
          recording.entries.emplace_back(RecordedSearch::Entry{.time_ns = time_ns});
      for (size_t i = 0; i < values.size(); ++i) entry.values.push_back(positions[i].at(values[i]));
    }
    std::ranges::sort(recording.entries, {}, &RecordedSearch::Entry::values);
    return recording;
  }

 private:
  void AddT4(const Json& result) {
    const Json& configuration = result.at("configuration");
    if (names_.empty()) {
      for (const auto& item : configuration.items()) names_.push_back(item.key());
    }
    if (result.value("invalidity", "correct") == "constraints") return;
    const bool correct =
        result.value("invalidity", "correct") == "correct" && result.value("correctness", Json(1)) != 0;
    const Json objectives = result.value("objectives", Json::array());
    for (const Json& measurement : result.value("measurements", Json::array())) {
      if (correct && measurement.at("name") == (objectives.empty() ? Json("time") : objectives[0])) {
        return Add(configuration, measurement.at("value"), measurement.value("unit", unit_));
      }
    }
    Add(configuration, Json(), "");
  }

  // A failure has a string for its time, or in older caches 1e20.
  void Add(const Json& configuration, const Json& time, const std::string& unit) {
    std::vector<Json> values;
    for (const std::string& name : names_) values.push_back(configuration.at(name));
    const bool valid = time.is_number() && IsValidTime(time.get<double>()) && time < 1e20;
    points_[std::move(values)] =
        valid ? std::optional(time.get<double>() * NanosecondsIn(unit)) : std::nullopt;
  }

  std::string section_;
  std::string unit_;
  std::vector<std::string> names_;
  std::map<std::vector<Json>, std::optional<double>> points_;
};

}  // namespace

RecordedSearch ReadRecording(const std::string& path) {
  std::string text = ReadForeignJson(path);
  Collector collector;
  try {
    try {
      std::ignore = Json::parse(text, [&](int depth, Json::parse_event_t event, const Json& parsed) {
        return collector.OnEvent(depth, event, parsed);
      });
    } catch (const Json::parse_error& error) {
      if (!collector.InCache() || error.byte <= text.size()) throw;
    }
    return collector.Finish();
  } catch (const std::exception& error) {
    Fail("{}: {}", path, error.what());
  }
}

}  // namespace hone
