#include "runtime/selection.h"

#include <array>
#include <nlohmann/json.hpp>

#include "runtime/build_identity.h"
#include "search_spaces/legality.h"
#include "search_spaces/schedule_space.h"

namespace hone {

std::string_view Name(Match match) {
  constexpr auto kNames = std::to_array<std::string_view>({"exact", "stale", "default"});
  return kNames[static_cast<size_t>(match)];
}

nlohmann::ordered_json Describe(const Workload& workload, const Target& target, const Selection& selection) {
  using Json = nlohmann::ordered_json;
  const Program& program = workload.program;
  const auto tensors = [&](const std::vector<int>& ids) {
    Json list = Json::array();
    for (const int id : ids) {
      const Tensor& tensor = program.tensors[id];
      list.push_back({{"name", tensor.name},
                      {"role", tensor.role == Role::kOutput ? "output" : "input"},
                      {"type", Name(tensor.type)},
                      {"shape", tensor.shape},
                      {"bytes", tensor.SizeBytes()}});
    }
    return list;
  };
  const std::optional<Champion>& champion = selection.champion;
  return {{"workload", workload.spec.text},
          {"target", ToString(target)},
          {"match", Name(selection.match)},
          {"reason", selection.reason},
          {"best_ns", champion ? Json(champion->time_ns) : Json()},
          {"confirmed_at", champion ? Json(champion->confirmed_at) : Json()},
          {"arguments", tensors(program.Arguments())},
          {"constants", tensors(program.WithRole(Role::kConstant))},
          {"schedule", Json::parse(ToJson(selection.schedule))}};
}

Selection Select(Database* database, const Workload& workload, const Target& target) {
  const auto fall_back = [&](std::string reason) {
    return Selection{Match::kDefault, DefaultSchedule(workload.program, target), std::nullopt,
                     std::move(reason)};
  };
  if (database == nullptr) return fall_back("there is no database");
  std::optional<Champion> champion = database->CurrentChampion({workload, target, CompilerIdentity()});
  if (!champion) return fall_back("the database has no entry for this workload on this hardware and target");

  Selection selection{Match::kExact, {}, champion, "tuned for this workload, hardware and compiler build"};
  try {
    selection.schedule = ScheduleFromJson(champion->candidate.schedule);
    ApplySchedule(workload.program, target, selection.schedule);
  } catch (const Error& error) {
    return fall_back(fmt::format("the stored entry cannot be used: {}", error.what()));
  }
  if (champion->compiler != CompilerIdentity()) {
    selection.match = Match::kStale;
    selection.reason =
        fmt::format("tuned by another compiler build ({}), and still legal", champion->compiler);
  }
  return selection;
}

}  // namespace hone
