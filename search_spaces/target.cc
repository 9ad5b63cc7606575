#include "search_spaces/target.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "search_spaces/error.h"
#include "search_spaces/input_limits.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

// Features that schedules can use. The rest come and go with microcode and hypervisor settings.
constexpr std::string_view kComputeFeatures =
    "sse,ssse,avx,fma,f16c,amx,bmi,neon,sve,dotprod,bf16,i8mm,fullfp16";

bool HasPrefixIn(const std::string& feature, std::string_view prefixes) {
  return std::ranges::any_of(Split(prefixes, ','),
                             [&](const std::string& prefix) { return feature.starts_with(prefix); });
}

// The set called `name`, or with no name the widest that the hardware has.
const InstructionSet& ChooseInstructionSet(const Hardware& hardware, const std::string& name) {
  std::vector<std::string> available;
  for (const InstructionSet& set : InstructionSets()) {
    const auto present = [&](const std::string& feature) {
      return std::ranges::count(hardware.features, feature) > 0;
    };
    if (set.architecture != hardware.architecture || !std::ranges::all_of(Split(set.required, ','), present))
      continue;
    if (name.empty() || name == set.name) return set;
    available.emplace_back(set.name);
  }
  if (available.empty()) Fail("hone has no instruction set for this {} processor", hardware.architecture);
  Fail("isa={} is not available; this processor has {}", name, Join(available));
}

std::string WithoutSpaces(std::string_view text) {
  std::string compact(text);
  std::erase(compact, ' ');
  return compact;
}

}  // namespace

Target ResolveTarget(std::string_view text, Hardware hardware) {
  const std::vector<std::string> parts = Split(text.empty() ? "cpu" : WithoutSpaces(text), ',');
  if (parts[0] != "cpu")
    Fail("unknown target '{}'; this build has 'cpu', as in cpu,threads=1,isa=avx2", parts[0]);
  Target target{.threads = std::min(hardware.usable_cpus, kMaxThreads)};
  std::string isa;
  std::set<std::string> seen;
  for (const std::string& option : std::span(parts).subspan(1)) {
    const std::vector<std::string> sides = Split(option, '=');
    const std::string& key = sides[0];
    const std::string value = sides.size() == 2 ? sides[1] : "";
    if (!seen.insert(key).second) Fail("the target gives {} twice", key);
    if (key == "threads") {
      const int64_t threads = ParseInteger(value).value_or(0);
      if (threads < 1 || threads > kMaxThreads)
        Fail("{}: threads is a whole number from 1 to {}", option, kMaxThreads);
      target.threads = static_cast<int>(threads);
    } else if (key == "isa" && !value.empty()) {
      isa = value;
    } else if (key == "cache" && (value == "warm" || value == "cold")) {
      target.cache = value == "warm" ? CacheMode::kWarm : CacheMode::kCold;
    } else {
      Fail("unknown target option '{}'; the options are threads=N, isa=NAME and cache=warm|cold", option);
    }
  }
  target.isa = &ChooseInstructionSet(hardware, isa);
  std::erase_if(hardware.features, [&](const std::string& feature) {
    const bool excluded = HasPrefixIn(feature, target.isa->excluded);
    if (excluded) hardware.absent.push_back(feature);
    return excluded;
  });
  target.hardware = std::move(hardware);
  return target;
}

std::string ToString(const Target& target) {
  return fmt::format("cpu,threads={},isa={}{}", target.threads, target.isa->name,
                     target.cache == CacheMode::kCold ? ",cache=cold" : "");
}

std::string HardwareIdentity(const Target& target) {
  const Hardware& hardware = target.hardware;
  std::vector<std::string> features = hardware.features;
  std::erase_if(features, [](const std::string& feature) { return !HasPrefixIn(feature, kComputeFeatures); });
  return nlohmann::json{{"device", "cpu"},
                        {"architecture", hardware.architecture},
                        {"cpu", hardware.cpu},
                        {"model", hardware.model},
                        {"features", Join(features, ",")},
                        {"l1_bytes", hardware.l1_bytes},
                        {"l2_bytes", hardware.l2_bytes},
                        {"isa", target.isa->name},
                        {"threads", target.threads}}
      .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string TimingIdentity(const Target& target) {
  return target.cache == CacheMode::kWarm ? "wall-median-warm/1" : "wall-median-cold/1";
}

}  // namespace hone
