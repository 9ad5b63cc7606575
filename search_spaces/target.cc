#include "search_spaces/target.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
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

constexpr auto kKindNames = std::to_array<std::string_view>({"cpu", "cuda", "emulator"});
constexpr auto kKindOptions =
    std::to_array<std::string_view>({"threads=N, isa=NAME", "device=N", "arch=sm_90"});

// The limits of a typical card of each architecture.
GpuHardware EmulatedGpu(const std::string& arch) {
  const std::map<std::string, GpuHardware> gpus = {{"sm_80", {"emulator", 80, 108, 163 << 10, 40 << 20}},
                                                   {"sm_86", {"emulator", 86, 84, 99 << 10, 6 << 20}},
                                                   {"sm_89", {"emulator", 89, 128, 99 << 10, 72 << 20}},
                                                   {"sm_90", {"emulator", 90, 132, 227 << 10, 50 << 20}}};
  if (!gpus.contains(arch)) Fail("arch={}: the emulator has sm_80, sm_86, sm_89 and sm_90", arch);
  return gpus.at(arch);
}

int ParseCount(const std::string& key, const std::string& value, int least) {
  const int64_t count = ParseInteger(value).value_or(-1);
  if (count < least || count > kMaxThreads)
    Fail("{0}={1}: {0} is a whole number from {2} to {3}", key, value, least, kMaxThreads);
  return static_cast<int>(count);
}

}  // namespace

Target ResolveTarget(std::string_view text, Hardware hardware) {
  const std::vector<std::string> parts = Split(text.empty() ? "cpu" : WithoutSpaces(text), ',');
  const size_t kind = std::ranges::find(kKindNames, parts[0]) - kKindNames.begin();
  if (kind == kKindNames.size())
    Fail("unknown target '{}'; the targets are cpu, cuda and emulator", parts[0]);
  Target target{.kind = static_cast<DeviceKind>(kind)};
  if (target.kind == DeviceKind::kCpu) target.threads = std::min(hardware.usable_cpus, kMaxThreads);
  if (target.kind == DeviceKind::kEmulator) hardware.gpu = EmulatedGpu("sm_90");
  std::string isa;
  std::set<std::string> seen;
  for (const std::string& option : std::span(parts).subspan(1)) {
    const std::vector<std::string> sides = Split(option, '=');
    const std::string& key = sides[0];
    const std::string value = sides.size() == 2 ? sides[1] : "";
    if (!seen.insert(key).second) Fail("the target gives {} twice", key);
    if (key == "threads" && target.kind == DeviceKind::kCpu) {
      target.threads = ParseCount(key, value, 1);
    } else if (key == "isa" && target.kind == DeviceKind::kCpu && !value.empty()) {
      isa = value;
    } else if (key == "device" && target.kind == DeviceKind::kCuda) {
      target.device = ParseCount(key, value, 0);
    } else if (key == "arch" && target.kind == DeviceKind::kEmulator) {
      hardware.gpu = EmulatedGpu(value);
    } else if (key == "cache" && (value == "warm" || value == "cold")) {
      target.cache = value == "warm" ? CacheMode::kWarm : CacheMode::kCold;
    } else {
      Fail("unknown target option '{}'; those of {} are {} and cache=warm|cold", option, parts[0],
           kKindOptions[kind]);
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
  std::string text(kKindNames[static_cast<size_t>(target.kind)]);
  if (target.kind == DeviceKind::kCpu)
    text += fmt::format(",threads={},isa={}", target.threads, target.isa->name);
  if (target.kind == DeviceKind::kEmulator) text += fmt::format(",arch=sm_{}", target.hardware.gpu.arch);
  if (target.device >= 0) text += fmt::format(",device={}", target.device);
  return target.cache == CacheMode::kCold ? text + ",cache=cold" : text;
}

std::string HardwareIdentity(const Target& target) {
  const Hardware& hardware = target.hardware;
  const auto text = [](const nlohmann::json& json) {
    return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  };
  if (target.IsGpu()) {
    return text({{"device", kKindNames[static_cast<size_t>(target.kind)]},
                 {"model", hardware.gpu.name},
                 {"core", fmt::format("sm_{}", hardware.gpu.arch)},
                 {"multiprocessors", hardware.gpu.multiprocessors},
                 {"shared_bytes", hardware.gpu.shared_bytes},
                 {"l2_bytes", hardware.gpu.l2_bytes}});
  }
  std::vector<std::string> features = hardware.features;
  std::erase_if(features, [](const std::string& feature) { return !HasPrefixIn(feature, kComputeFeatures); });
  return text({{"device", "cpu"},
               {"architecture", hardware.architecture},
               {"core", hardware.cpu},
               {"model", hardware.model},
               {"features", Join(features, ",")},
               {"l1_bytes", hardware.l1_bytes},
               {"l2_bytes", hardware.l2_bytes},
               {"isa", target.isa->name},
               {"threads", target.threads}});
}

HardwareDifference CompareHardware(const std::string& own, const std::string& other) {
  const auto ours = nlohmann::json::parse(own);
  const auto flat = [](int depth, nlohmann::json::parse_event_t /*event*/, nlohmann::json& /*value*/) {
    return depth <= 1;
  };
  const auto theirs = nlohmann::json::parse(other, flat, /*allow_exceptions=*/false);
  if (!theirs.is_object()) return {INFINITY, "unknown hardware"};
  static const std::map<std::string, double> weights = {
      {"device", INFINITY}, {"architecture", 16}, {"isa", 8}, {"threads", 4}, {"core", 2}};
  HardwareDifference difference;
  for (const auto& [field, value] : ours.items()) {
    const nlohmann::json found = theirs.value(field, nlohmann::json());
    if (found == value) continue;
    const bool counts = value.is_number() && found.is_number() && value > 0 && found > 0;
    difference.distance += (weights.contains(field) ? weights.at(field) : 0.25) *
                           (counts ? std::abs(std::log2(found.get<double>() / value.get<double>())) : 1);
    difference.text +=
        (difference.text.empty() ? "" : "; ") +
        (field == "features" ? "other features"
                             : fmt::format("{} {}, not {}", field, found.dump(), value.dump()));
  }
  return difference;
}

std::string TimingIdentity(const Target& target) {
  return fmt::format("{}-median-{}/1", target.kind == DeviceKind::kCuda ? "graph" : "wall",
                     target.cache == CacheMode::kWarm ? "warm" : "cold");
}

}  // namespace hone
