#include "runtime/selection.h"

#include <array>
#include <nlohmann/json.hpp>

#include "results/neighbours.h"
#include "runtime/build_flags.h"
#include "runtime/build_identity.h"
#include "search_spaces/schedule_space.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

constexpr size_t kMostNeighbours = 4;
// A borrowed choice is dropped if the model expects it to cost more than this over the default.
constexpr double kMostModelledLoss = 1.01;
// A small gain comes from how tiles happen to divide one shape, and is a loss at another. A champion's
// choices are borrowed only if it gained this much over its default for each doubling that lies between.
constexpr double kGainPerDoubling = 0.25;

std::string DifferentSettings(const Settings& own, const Settings& other) {
  std::vector<std::string> fields;
  for (const auto& [name, value] : other) {
    if (!own.contains(name) || own.at(name) != value) fields.push_back(fmt::format("{}={}", name, value));
  }
  for (const auto& [name, value] : own) {
    if (!other.contains(name)) fields.push_back("no " + name);
  }
  return Join(fields);
}

// Of two hardware identities, of which the second may be any text.
bool RunSameCode(const std::string& own, const std::string& other) {
  auto ours = nlohmann::json::parse(own);
  auto theirs = nlohmann::json::parse(other, nullptr, /*allow_exceptions=*/false);
  return theirs.is_object() && ours["features"] == theirs["features"] &&
         ours["shared_bytes"] == theirs["shared_bytes"];
}

class Selector {
 public:
  Selector(std::span<Database> layers, const Workload& workload, const Target& target)
      : layers_(layers),
        workload_(workload),
        target_(target),
        key_(KeyOf(workload, target)),
        standing_(StandingOf(key_)) {}

  Selection Run() {
    std::optional<Selection> selection = Own();
    for (Database& layer : layers_) {
      if (selection) break;
      const std::vector<Key> shapes = layer.NearestShapes(workload_, key_, kMostNeighbours);
      // Nothing says that a user's configuration is right for a source or sizes that it was not checked with.
      if (!workload_.problem) {
        selection = Borrow(layer, Match::kNearest, shapes);
      } else if (!shapes.empty() && problem_.empty()) {
        problem_ =
            "the source, a file that it includes, or the problem has changed since this kernel was tuned";
      }
    }
    for (Database& layer : layers_) {
      if (!selection) selection = Borrow(layer, Match::kCompatible, layer.OtherHardware(key_, target_));
    }
    if (selection) return std::move(*selection);
    if (problem_.empty())
      problem_ = layers_.empty() ? "there is no database" : "the database has no entry for this workload";
    std::string schedule = DefaultSchedule(workload_, target_);
    if (WasFoundWrong(schedule)) {
      Fail(
          "the default schedule of {0} was found wrong, and no other can be used; `hone trials {0}` says "
          "why, "
          "and `hone tune {0}` looks for a right one",
          workload_.spec.text);
    }
    return {Match::kDefault, std::move(schedule), std::nullopt, problem_};
  }

 private:
  Standing StandingOf(const Key& key) const {
    std::vector<Mark> marks;
    std::vector<Ruling> rulings;
    for (Database& layer : layers_) {
      std::ranges::move(layer.Marks(key), std::back_inserter(marks));
      std::ranges::move(layer.Rulings(key), std::back_inserter(rulings));
    }
    return Standing(std::move(marks), rulings);
  }

  // For a schedule that no confirmation here vouches for. A fault in a user's source stays with it, whatever
  // the build or the hardware; one in generated code is that of a build for a target.
  bool WasFoundWrong(const std::string& schedule) const {
    return std::ranges::any_of(standing_.convictions(), [&](const Ruling& conviction) {
      if (conviction.schedule != schedule) return false;
      if (workload_.problem) return !conviction.elsewhere || !conviction.object_hash.empty();
      return !conviction.elsewhere && conviction.compiler == CompilerIdentity();
    });
  }

  // A pin comes first, then this build's champion.
  std::optional<Selection> Own() {
    std::optional<Selection> best;
    const auto rank = [](const Selection& one) {
      return std::pair(one.champion && one.champion->pinned, one.match == Match::kExact);
    };
    if (std::ranges::count(standing_.convictions(), false, &Ruling::elsewhere) > 0)
      problem_ = "its stored schedules were found wrong";
    if (!standing_.bans().empty()) problem_ = "its stored schedules are banned";
    for (Database& layer : layers_) {
      std::optional<Champion> champion = layer.CurrentChampion(key_, CompilerIdentity(), standing_);
      if (!champion) continue;
      Selection selection{Match::kExact,
                          {},
                          champion,
                          "tuned for this workload, hardware and compiler build",
                          layer.connection().path()};
      try {
        selection.schedule = NormalSchedule(workload_, champion->candidate.schedule, &target_);
      } catch (const Error& error) {
        problem_ = fmt::format("the stored entry cannot be used: {}", error.what());
        continue;
      }
      if (champion->compiler != CompilerIdentity()) {
        selection.match = Match::kStale;
        selection.reason =
            fmt::format("tuned by another compiler build ({}), and still legal", champion->compiler);
      }
      if (!best || rank(selection) > rank(*best)) best = std::move(selection);
    }
    return best;
  }

  std::optional<Selection> Borrow(Database& layer, Match match, const std::vector<Key>& keys) const {
    for (const Key& key : keys) {
      const std::optional<Champion> champion =
          layer.CurrentChampion(key, CompilerIdentity(), StandingOf(key));
      if (!champion) continue;
      const Entry entry = layer.Describe(key);
      // A user's configuration may need instructions that only the other hardware has.
      if (workload_.problem && !RunSameCode(HardwareIdentity(target_), entry.hardware)) continue;
      const Settings settings = ParseSettings(entry.settings);
      const double needed = match == Match::kNearest
                                ? 1 + kGainPerDoubling * ShapeDistance(workload_.spec.settings, settings)
                                : 0;
      const bool carries = champion->default_ns == 0 || champion->default_ns >= needed * champion->time_ns;
      const std::string schedule = Adapt(carries ? champion->candidate.point : Point());
      if (schedule.empty() || standing_.Bans(schedule) || WasFoundWrong(schedule)) continue;
      std::string difference = match == Match::kNearest
                                   ? DifferentSettings(workload_.spec.settings, settings)
                                   : CompareHardware(HardwareIdentity(target_), entry.hardware).text;
      if (!carries)
        difference += "; it gained too little over the default for its choices to be kept this far away";
      if (key.timing != key_.timing)
        difference += fmt::format("{}timing {}", difference.empty() ? "" : "; ", key.timing);
      return Selection{
          match, schedule, champion,
          fmt::format("adapted from {} on {}, which has {}", entry.workload, entry.target, difference),
          layer.connection().path()};
    }
    return std::nullopt;
  }

  // Takes another space's choices, one after another, into this workload's own, so the result is legal here.
  // Empty if they lead nowhere.
  std::string Adapt(const Point& borrowed) const {
    if (workload_.problem)
      return Realize(*MakeSpace(workload_, target_), Follow(borrowed)).value_or(Candidate()).schedule;
    const std::unique_ptr<ScheduleSpace> space = MakeSpace(workload_.program, target_);
    Schedule schedule;
    const double limit = kMostModelledLoss * space->Build(ChoosePreferred, schedule);
    Point kept = borrowed;
    if (Schedule all; space->Build(Follow(kept), all) <= limit) {
      schedule = std::move(all);
    } else {
      kept.clear();
      for (const Choice& choice : borrowed) {
        kept.push_back(choice);
        if (space->Build(Follow(kept), all) <= limit) {
          schedule = all;
        } else {
          kept.pop_back();
        }
      }
    }
    return ToJson(schedule);
  }

  std::span<Database> layers_;
  const Workload& workload_;
  const Target& target_;
  const Key key_;
  const Standing standing_;
  std::string problem_;
};

// Each database is locked once, and does not change meanwhile.
Selection InTransactions(std::span<Database> layers, const std::function<Selection()>& select) {
  if (layers.empty()) return select();
  Selection selection;
  layers[0].connection().Transaction(sql::Access::kRead,
                                     [&] { selection = InTransactions(layers.subspan(1), select); });
  return selection;
}

}  // namespace

std::string_view Name(Match match) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"exact", "stale", "nearest", "compatible", "default"});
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
                      {"role", tensor.IsResult() ? (tensor.IsGiven() ? "updated" : "output") : "input"},
                      {"type", Name(tensor.type)},
                      {"shape", tensor.shape},
                      {"scalar", tensor.IsScalar()},
                      {"bytes", tensor.SizeBytes()}});
    }
    return list;
  };
  const std::optional<Champion>& champion = selection.champion;
  Json description = {{"workload", workload.spec.text},
                      {"target", ToString(target)},
                      {"match", Name(selection.match)},
                      {"reason", selection.reason},
                      {"best_ns", champion ? Json(champion->time_ns) : Json()},
                      {"confirmed_at", champion ? Json(champion->confirmed_at) : Json()},
                      {"pinned", champion && champion->pinned},
                      {"database", champion ? Json(selection.database) : Json()},
                      {"arguments", tensors(program.Arguments())},
                      {"constants", tensors(program.WithRole(Role::kConstant))},
                      {"schedule", Json::parse(selection.schedule)}};
  if (workload.problem) {
    const auto flags = BuildFlags(*workload.problem, target, selection.schedule);
    description["flags"] = flags ? Json(*flags) : Json();
    description["source_hash"] = workload.problem->source_hash;
  }
  return description;
}

Selection Select(std::span<Database> layers, const Workload& workload, const Target& target) {
  return InTransactions(layers, [&] { return Selector(layers, workload, target).Run(); });
}

Selection SelectFromFiles(std::span<const std::string> paths, const Workload& workload,
                          const Target& target) try {
  std::vector<Database> layers;
  layers.reserve(paths.size());
  for (const std::string& path : paths) layers.emplace_back(path, sql::Access::kRead);
  return Select(layers, workload, target);
} catch (const sql::Locked& locked) {
  // The other layers are not used either, since this one may ban or convict their champions.
  return {Match::kDefault, DefaultSchedule(workload, target), std::nullopt, locked.what()};
}

void CheckDatabaseFile(const std::string& path) try {
  const Database checked(path, sql::Access::kRead);
} catch (const sql::Locked&) {  // NOLINT(bugprone-empty-catch)
}

}  // namespace hone
