// How often `check` is wrong, in seeded simulation.
//
// hone_alarms [FOLDER] also writes each of the first unchanged jobs there as a pair of files, for other tools
// to judge.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "results/files.h"
#include "tests/fixtures/simulation.h"

namespace hone {
namespace {

constexpr int kJobs = 1000;
constexpr int kWrittenJobs = 10;

void Write(const std::string& path, const BenchmarkFile& file) {
  nlohmann::json rows;
  for (const auto& [name, result] : file.results) {
    for (const double time_ns : result.samples_ns)
      rows.push_back({{"name", name},
                      {"run_type", "iteration"},
                      {"real_time", time_ns},
                      {"cpu_time", time_ns},
                      {"time_unit", "ns"}});
  }
  WriteFile(path, nlohmann::json{{"context", nlohmann::json::object()}, {"benchmarks", rows}}.dump());
}

void Measure(bool heavy_tails, const std::string& folder) {
  const char* name = heavy_tails ? "student" : "gaussian";
  const auto write = [&](int job, const BenchmarkFile& base, const BenchmarkFile& head) {
    if (folder.empty() || job >= kWrittenJobs) return;
    Write(fmt::format("{}/{}{}-base.json", folder, name, job), base);
    Write(fmt::format("{}/{}{}-head.json", folder, name, job), head);
  };
  const Tally unchanged = Simulate({.heavy_tails = heavy_tails, .jobs = kJobs, .observe = write});
  const Tally slower = Simulate({.heavy_tails = heavy_tails, .slowdown = 1.25, .jobs = kJobs});
  fmt::print(
      "{}, of {} jobs: {} unchanged ones fail and {} ask for re-runs; a benchmark 25% slower is named in "
      "{}\n",
      name, kJobs, unchanged.false_alarms, unchanged.asked_for_reruns, slower.named);
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) try {
  for (const bool heavy_tails : {false, true}) hone::Measure(heavy_tails, argc > 1 ? argv[1] : "");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "hone_alarms: %s\n", error.what());
  return 2;
}
