#include <algorithm>
#include <nlohmann/json.hpp>

#include "runtime/build_flags.h"
#include "runtime/hardware.h"
#include "runtime/selection.h"
#include "search_spaces/text.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/output.h"

namespace hone {

namespace {

// Nothing if no flags build the schedule.
std::optional<std::string> FlagsLine(const Problem& problem, const Target& target,
                                     const Selection& selection) {
  std::optional<std::vector<std::string>> flags = BuildFlags(problem, target, selection.schedule);
  if (!flags) return std::nullopt;
  std::ranges::transform(*flags, flags->begin(), QuoteWord);
  return Join(*flags, " ");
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
  const std::optional<std::string> flags =
      workload.problem ? FlagsLine(*workload.problem, target, selection) : std::nullopt;
  if (only_flags) {
    if (!workload.problem) Fail("only a problem file's parameters can be given as flags");
    if (!flags) Fail("no flag stands for llvm_passes or mlir_passes, which {} sets", selection.schedule);
    fmt::print("{}\n", *flags);
    return kDone;
  }
  fmt::print("workload  {}\ntarget    {}\nmatch     {}: {}\n", Printable(workload.spec.text),
             ToString(target), Name(selection.match), Printable(selection.reason));
  if (champion)
    fmt::print("entry     {}, confirmed {}{}, in {}\n", FormatTime(champion->time_ns),
               FormatAge(champion->confirmed_at), champion->pinned ? ", pinned" : "",
               Printable(selection.database));
  fmt::print("schedule  {}\n", selection.schedule);
  if (flags) fmt::print("flags     {}\n", *flags);
  return kDone;
}

}  // namespace hone
