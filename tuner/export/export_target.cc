#include "tuner/export/export_target.h"

#include <algorithm>

#include "runtime/hardware.h"
#include "search_spaces/schedule_space.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

bool NamesInstructionSet(std::string_view text) { return text.find("isa") != std::string_view::npos; }

// The name of a core implies features too, so it goes with them.
Target WithOnly(std::vector<std::string> features, Target target) {
  std::ranges::sort(features);
  target.hardware.cpu = "generic";
  target.hardware.features = std::move(features);
  target.hardware.absent.clear();
  return target;
}

// What every processor with the target's instruction set has.
std::vector<std::string> CommonFeatures(const Target& target) {
  std::vector<std::string> features = Split(target.isa->required, ',');
  // It is older than AVX2, and sse2 excludes it. Without it each conversion of an f16 is a call.
  if (std::ranges::count(target.hardware.features, "f16c") > 0) features.emplace_back("f16c");
  return features;
}

bool IsLegal(const Workload& workload, const std::string& schedule, const Target& target) {
  try {
    NormalSchedule(workload, schedule, &target);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

ExportTarget::ExportTarget(std::string_view text) : here_(HostTarget(text)), target_(here_) {
  // A GPU's host code only launches, so it asks nothing of the CPU.
  if (here_.IsGpu()) target_ = WithOnly({}, here_);
  if (NamesInstructionSet(text)) target_ = WithOnly(CommonFeatures(here_), here_);
}

Selection ExportTarget::Select(std::span<Database> layers, const Workload& workload) const {
  Selection selection = hone::Select(layers, workload, here_);
  if (IsLegal(workload, selection.schedule, target_)) return selection;
  // To the narrower target this machine is other hardware, whose champion is adapted.
  return hone::Select(layers, workload, target_);
}

}  // namespace hone
