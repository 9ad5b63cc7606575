#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "runtime/hardware.h"
#include "search_spaces/schedule_space.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/output.h"

namespace hone {
namespace {

constexpr int kSurveyWalks = 2000;
constexpr size_t kMostValuesShown = 12;

struct KnobSummary {
  std::string name;
  std::string about;
  std::set<int64_t> values;
  std::optional<int64_t> by_default;  // none if the default point never asks for it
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

std::string FormatValues(const std::set<int64_t>& values) {
  if (values.size() <= kMostValuesShown) return fmt::format("{}", fmt::join(values, " "));
  return fmt::format("{} values from {} to {}", values.size(), *values.begin(), *values.rbegin());
}

}  // namespace

ExitCode DescribeSpace(const CommonArguments& common) {
  const Workload workload = ReadWorkload(common);
  const Target target = HostTarget(common.target);
  const auto space = MakeSpace(workload.program, target);
  const SpaceSize size = CountPoints(*space);
  const std::vector<KnobSummary> knobs = SurveyKnobs(*space);
  if (common.json) {
    Json list = Json::array();
    for (const KnobSummary& knob : knobs) {
      list.push_back({{"name", knob.name},
                      {"values", knob.values},
                      {"default", knob.by_default ? Json(*knob.by_default) : Json()},
                      {"about", knob.about}});
    }
    PrintJson({{"workload", workload.spec.text},
               {"target", ToString(target)},
               {"size", size.points < 0x1p63 ? Json(static_cast<int64_t>(size.points)) : Json(size.points)},
               {"exact", size.exact},
               {"knobs", list}});
    return kDone;
  }
  fmt::print("{} on {}: {} valid points\n", Printable(workload.spec.text), ToString(target),
             size.exact ? fmt::format("{:.0f}", size.points) : fmt::format("about {:.2g}", size.points));
  std::vector<std::vector<std::string>> rows = {{"knob", "default", "values", "meaning"}};
  for (const KnobSummary& knob : knobs) {
    rows.push_back({knob.name, knob.by_default ? std::to_string(*knob.by_default) : "-",
                    FormatValues(knob.values), knob.about});
  }
  if (!knobs.empty()) PrintTable("lrll", rows);
  return kDone;
}

}  // namespace hone
