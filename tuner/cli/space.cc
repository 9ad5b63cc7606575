

#include <algorithm>
#include <nlohmann/json.hpp>

#include <set>

#include "runtime/hardware.h"
#include "search_spaces/problem/t1.h"
#include "search_spaces/schedule_space.h"
#include "search_spaces/text.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/output.h"

namespace hone {
namespace {

constexpr int kSurveyWalks = 2000;
constexpr size_t kMostValuesShown = 12;

struct KnobSummary {
  std::string name;
  std::string about;
  std::set<Json> values;
  Json by_default;  // null if the default point never asks for it
};

struct Survey {
  SpaceSize size;
  std::vector<KnobSummary> knobs;
};

std::vector<KnobSummary> SurveyKnobs(Space& space) {
  std::vector<KnobSummary> knobs;
  std::mt19937_64 random(kSurveyWalks);
  const Chooser at_random = ChooseAtRandom(random);
  for (int walk = 0; walk < kSurveyWalks; ++walk) {
    const auto note = [&](const Knob& knob) {
      auto summary = std::ranges::find(knobs, knob.name, &KnobSummary::name);
      if (summary == knobs.end())
        summary = knobs.insert(summary, {std::string(knob.name), std::string(knob.about), {}, {}});
      summary->values.insert(knob.values.begin(), knob.values.end());
      if (walk == 0) summary->by_default = knob.preferred;
      return walk == 0 ? knob.preferred : at_random(knob);
    };
    space.Walk(note, nullptr);
  }
  return knobs;
}

Survey SurveySchedules(const Workload& workload, const Target& target) {
  const auto space = MakeSpace(workload, target);
  return {space->Size(), SurveyKnobs(*space)};
}

// It needs neither the kernel's file nor its compiler.
Survey SurveyParameters(const Parameters& parameters) {
  const std::unique_ptr<GridSpace> space = MakeParameterSpace(parameters);
  Survey survey{space->Size()};
  Positions defaults;
  try {
    defaults = space->Preferred();
  } catch (const Error& error) {
    fmt::print(stderr, "hone: {}\n", Printable(error.what()));
  }
  for (const auto& [name, values] : parameters.variables) {
    KnobSummary knob{name, "", {}, defaults.empty() ? Json() : ToJson(values[defaults[survey.knobs.size()]])};
    for (const python::Value& value : values) knob.values.insert(ToJson(value));
    survey.knobs.push_back(std::move(knob));
  }
  return survey;
}

std::string FormatValue(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string FormatValues(const std::set<Json>& values) {
  if (values.size() > kMostValuesShown)
    return fmt::format("{} values from {} to {}", values.size(), FormatValue(*values.begin()),
                       FormatValue(*values.rbegin()));
  std::vector<std::string> texts(values.size());
  std::ranges::transform(values, texts.begin(), FormatValue);
  return Join(texts, " ");
}

}  // namespace

ExitCode DescribeSpace(const CommonArguments& common) {
  const WorkloadSpec spec = ReadSpec(common);
  const Target target = HostTarget(common.target);
  const auto [size, knobs] = IsProblemFile(spec.source.name)
                                 ? SurveyParameters(ReadParameters(spec.source, spec.settings))
                                 : SurveySchedules(BindWorkload(spec), target);
  if (common.json) {
    Json list = Json::array();
    for (const KnobSummary& knob : knobs) {
      list.push_back({{"name", knob.name},
                      {"values", knob.values},
                      {"default", knob.by_default},
                      {"about", knob.about}});
    }
    PrintJson({{"workload", spec.text},
               {"target", ToString(target)},
               {"size", size.points < 0x1p63 ? Json(static_cast<int64_t>(size.points)) : Json(size.points)},
               {"exact", size.exact},
               {"knobs", list}});
    return kDone;
  }
  fmt::print("{} on {}: {} valid points\n", Printable(spec.text), ToString(target),
             size.exact ? fmt::format("{:.0f}", size.points) : fmt::format("about {:.2g}", size.points));
  std::vector<std::vector<std::string>> rows = {{"knob", "default", "values", "meaning"}};
  for (const KnobSummary& knob : knobs) {
    rows.push_back({knob.name, knob.by_default.is_null() ? "-" : FormatValue(knob.by_default),
                    FormatValues(knob.values), knob.about});
  }
  if (!knobs.empty()) PrintTable("lrll", rows);
  return kDone;
}

}  // namespace hone
