#include <algorithm>
#include <nlohmann/json.hpp>

#include "runtime/hardware.h"
#include "runtime/selection.h"
#include "search_spaces/text.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/output.h"

namespace hone {

namespace {

std::string FlagsLine(const Workload& workload, const Selection& selection) {
  std::vector<std::string> flags = DefineFlags(workload, selection.schedule);
  std::ranges::transform(flags, flags.begin(), QuoteWord);
  return Join(flags, " ");
}

}  // namespace

ExitCode Lookup(const CommonArguments& common, bool only_flags) {
  const Workload workload = ReadWorkload(common);
  const Target target = HostTarget(common.target);
  std::vector<Database> layers = OpenLayers(common);
  const Selection selection = Select(layers, workload, target);
  const std::optional<Champion>& champion = selection.champion;
  if (common.json) {
    PrintJson(Describe(workload, target, selection));
    return kDone;
  }
  if (only_flags) {
    fmt::print("{}\n", FlagsLine(workload, selection));
    return kDone;
  }
  fmt::print("workload  {}\ntarget    {}\nmatch     {}: {}\n", Printable(workload.spec.text),
             ToString(target), Name(selection.match), Printable(selection.reason));
  if (champion)
    fmt::print("entry     {}, confirmed {}{}, in {}\n", FormatTime(champion->time_ns),
               FormatAge(champion->confirmed_at), champion->pinned ? ", pinned" : "",
               Printable(selection.database));
  fmt::print("schedule  {}\n", selection.schedule);
  if (workload.problem) fmt::print("flags     {}\n", FlagsLine(workload, selection));
  return kDone;
}

}  // namespace hone
