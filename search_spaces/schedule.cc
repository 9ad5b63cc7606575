#include "search_spaces/schedule.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <numeric>
#include <span>

#include "search_spaces/error.h"

namespace hone {
namespace {

using Json = nlohmann::json;

constexpr int kScheduleVersion = 1;
constexpr int kMaxJsonDepth = 8;

constexpr auto kBindingNames = std::to_array<std::string_view>(
    {"serial", "cpu_thread", "unrolled", "gpu_block", "gpu_warp", "gpu_thread"});
constexpr auto kMemoryNames = std::to_array<std::string_view>({"constant", "workspace", "thread", "shared"});
constexpr auto kInstructionNames = std::to_array<std::string_view>({"vector", "dot", "matrix"});

template <typename Enum>
Enum FromName(std::span<const std::string_view> names, const Json& json) {
  const auto found = std::ranges::find(names, json.get<std::string>());
  if (found == names.end()) Fail("the schedule has an unknown word {}", json.dump());
  return static_cast<Enum>(found - names.begin());
}

}  // namespace

// NOLINTBEGIN(misc-use-internal-linkage, readability-identifier-naming): nlohmann finds these by name.
void to_json(Json& json, Binding binding) { json = kBindingNames[static_cast<size_t>(binding)]; }
void to_json(Json& json, Memory memory) { json = kMemoryNames[static_cast<size_t>(memory)]; }
void from_json(const Json& json, Binding& binding) { binding = FromName<Binding>(kBindingNames, json); }
void from_json(const Json& json, Memory& memory) { memory = FromName<Memory>(kMemoryNames, json); }
void to_json(Json& json, Instruction instruction) {
  json = kInstructionNames[static_cast<size_t>(instruction)];
}
void from_json(const Json& json, Instruction& instruction) {
  instruction = FromName<Instruction>(kInstructionNames, json);
}
// NOLINTEND(misc-use-internal-linkage, readability-identifier-naming)

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TileLevel, binding, sizes, order)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Staging, operand, memory, level)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Rewrites::Split, tensor, parts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Rewrites::Fusion, tensor, axis)

namespace {

// Fields at their defaults are left out, so a field added later does not change older schedules' text.
template <typename Value, typename Visit>
void Fields(Value& rewrites, const Rewrites& defaults, const Visit& visit) {
  visit("inlined", rewrites.inlined, defaults.inlined);
  visit("online", rewrites.online, defaults.online);
  visit("split_reductions", rewrites.split_reductions, defaults.split_reductions);
  visit("fused_axes", rewrites.fused_axes, defaults.fused_axes);
}

template <typename Value, typename Visit>
void Fields(Value& stage, const StageSchedule& defaults, const Visit& visit) {
  visit("host", stage.host, defaults.host);
  visit("host_level", stage.host_level, defaults.host_level);
  visit("levels", stage.levels, defaults.levels);
  visit("stagings", stage.stagings, defaults.stagings);
  visit("vector_axis", stage.vector_axis, defaults.vector_axis);
  visit("lanes", stage.lanes, defaults.lanes);
  visit("accumulators", stage.accumulators, defaults.accumulators);
  visit("instruction", stage.instruction, defaults.instruction);
  visit("pipeline_depth", stage.pipeline_depth, defaults.pipeline_depth);
  visit("rolled_epilogue", stage.rolled_epilogue, defaults.rolled_epilogue);
  visit("prefetch_distance", stage.prefetch_distance, defaults.prefetch_distance);
  visit("streaming_stores", stage.streaming_stores, defaults.streaming_stores);
  visit("split_borders", stage.split_borders, defaults.split_borders);
  visit("online_step", stage.online_step, defaults.online_step);
  visit("resident_blocks", stage.launch.resident_blocks, defaults.launch.resident_blocks);
  visit("band", stage.launch.band, defaults.launch.band);
}

template <typename Value>
Json Write(const Value& value) {
  Json json = Json::object();
  Fields(value, Value(), [&](const char* name, const auto& field, const auto& by_default) {
    if (field != by_default) json[name] = field;
  });
  return json;
}

template <typename Value>
Value Read(Json json) {
  Value value;
  Fields(value, Value(), [&](const char* name, auto& field, const auto& /*by_default*/) {
    if (json.contains(name)) json[name].get_to(field);
    json.erase(name);
  });
  if (!json.empty()) Fail("the schedule has an unknown field '{}'", json.begin().key());
  return value;
}

}  // namespace

TileLevel MakeLevel(Binding binding, std::vector<int64_t> sizes) {
  std::vector<int> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  return {binding, std::move(sizes), std::move(order)};
}

std::string ToJson(const Schedule& schedule) {
  Json json = Write(schedule.rewrites);
  json["version"] = kScheduleVersion;
  json["stages"] = Json::array();
  for (const StageSchedule& stage : schedule.stages) json["stages"].push_back(Write(stage));
  return json.dump();
}

Schedule ScheduleFromJson(std::string_view text) {
  try {
    Json json = Json::parse(text, [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
      if (depth > kMaxJsonDepth) Fail("the schedule is nested too deeply");
      return true;
    });
    if (json.at("version") != kScheduleVersion) {
      Fail("the schedule has version {}, and this build reads version {}", json["version"].dump(),
           kScheduleVersion);
    }
    Schedule schedule;
    for (const Json& stage : json.at("stages")) schedule.stages.push_back(Read<StageSchedule>(stage));
    json.erase("version");
    json.erase("stages");
    schedule.rewrites = Read<Rewrites>(std::move(json));
    return schedule;
  } catch (const Json::exception& error) {
    Fail("the schedule is malformed: {}", error.what());
  }
}

}  // namespace hone
