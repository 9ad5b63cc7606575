#include "results/t4.h"

#include <map>
#include <nlohmann/json.hpp>

namespace hone {
namespace {

using Json = nlohmann::ordered_json;

const char* Invalidity(const Measurement& measurement) {
  if (!measurement.Failed()) return "correct";
  if (measurement.outcome == Outcome::kTimedOut) return "timeout";
  if (measurement.outcome == Outcome::kWrong) return "correctness";
  return measurement.phase == Phase::kCompile || measurement.phase == Phase::kLink ? "compile" : "runtime";
}

}  // namespace

std::string ToT4(std::span<const Trial> trials) {
  std::map<std::string_view, const Measurement*> of_code;
  std::map<std::string_view, const Trial*> last;
  for (const Trial& trial : trials) {
    last[trial.candidate.schedule] = &trial;
    if (trial.measurement.outcome != Outcome::kDuplicate)
      of_code[trial.measurement.object_hash] = &trial.measurement;
  }
  Json results = Json::array();
  for (const Trial& trial : trials) {
    const Measurement* measurement = trial.measurement.outcome == Outcome::kDuplicate
                                         ? of_code[trial.measurement.object_hash]
                                         : &trial.measurement;
    const Json configuration = Json::parse(trial.candidate.schedule, nullptr, /*allow_exceptions=*/false);
    if (last[trial.candidate.schedule] != &trial || measurement == nullptr || !configuration.is_object())
      continue;
    const bool correct = !measurement->Failed();
    const Json time = correct ? Json(measurement->time_ns * 1e-6) : Json(Name(measurement->outcome));
    results.push_back({{"configuration", configuration},
                       {"objectives", Json::array({"time"})},
                       {"times", {{"runtimes", correct ? Json::array({time}) : Json::array()}}},
                       {"invalidity", Invalidity(*measurement)},
                       {"correctness", correct ? 1 : 0},
                       {"measurements", Json::array({{{"name", "time"}, {"value", time}, {"unit", "ms"}}})}});
  }
  return Json{{"schema_version", "1.0.0"}, {"metadata", {{"timeunit", "milliseconds"}}}, {"results", results}}
             .dump(1, ' ', false, Json::error_handler_t::replace) +
         "\n";
}

}  // namespace hone
