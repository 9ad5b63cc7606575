#include "results/coverage.h"

#include <map>
#include <nlohmann/json.hpp>

namespace hone {

std::vector<Coverage> CoverageOf(std::span<const Entry> entries, std::span<const std::string> workloads) {
  std::map<std::string_view, size_t> places;
  for (const std::string& id : workloads) places.emplace(id, places.size());
  std::map<std::tuple<std::string_view, std::string_view>, Coverage> by_hardware;
  for (const Entry& entry : entries) {
    Coverage& coverage = by_hardware[{entry.key.hardware, entry.key.timing}];
    coverage.example = &entry;
    coverage.entries.resize(workloads.size());
    if (entry.champion.time_ns > 0 && places.contains(entry.key.workload))
      coverage.entries[places[entry.key.workload]] = &entry;
  }
  std::vector<Coverage> all;
  all.reserve(by_hardware.size());
  for (auto& [hardware, coverage] : by_hardware) all.push_back(std::move(coverage));
  return all;
}

std::string HardwareName(const std::string& identity) {
  const auto hardware = nlohmann::json::parse(identity, nullptr, /*allow_exceptions=*/false);
  const auto field = [&](const char* name) {
    return hardware.contains(name) && hardware[name].is_string() ? hardware[name].get<std::string>() : "?";
  };
  return field("model") + " (" + field("core") + ")";
}

}  // namespace hone
