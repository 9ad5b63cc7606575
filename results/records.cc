#include "results/records.h"

#include <algorithm>
#include <array>

namespace hone {
namespace {

constexpr auto kOutcomes = std::to_array<std::string_view>(
    {"measured", "duplicate", "wrong", "rejected", "crashed", "timed_out", "out_of_memory"});
constexpr auto kPhases = std::to_array<std::string_view>({"", "compile", "check", "time", "link"});

constexpr auto kMarks = std::to_array<std::string_view>({"pin", "unpin", "ban", "unban"});

template <typename Enum>
Enum Parse(std::span<const std::string_view> names, std::string_view name, Enum otherwise) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? otherwise : static_cast<Enum>(found - names.begin());
}

}  // namespace

std::string_view Name(Outcome outcome) { return kOutcomes[static_cast<size_t>(outcome)]; }
std::string_view Name(Mark::Kind kind) { return kMarks[kind]; }
std::string_view Name(Phase phase) { return kPhases[static_cast<size_t>(phase)]; }
Outcome ParseOutcome(std::string_view name) { return Parse(kOutcomes, name, Outcome::kRejected); }
Mark::Kind ParseMarkKind(std::string_view name) { return Parse(kMarks, name, Mark::kUnban); }
Phase ParsePhase(std::string_view name) { return Parse(kPhases, name, Phase::kNone); }

}  // namespace hone
