#include "results/benchmark_file.h"

#include <nlohmann/json.hpp>

#include "results/foreign_json.h"
#include "results/records.h"
#include "search_spaces/error.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

using Json = nlohmann::json;

Machine MachineOf(const Json& context) {
  Machine machine{context.contains("num_cpus") ? fmt::format("{} CPUs", context.value("num_cpus", 0))
                                               : "unknown CPUs"};
  for (const Json& cache : context.value("caches", Json::array())) {
    machine.shape += fmt::format(", L{}{:.1} {}K", cache.value("level", 0),
                                 cache.value("type", "") == "Unified" ? "" : cache.value("type", ""),
                                 cache.value("size", int64_t{0}) >> 10);
  }
  for (const char* key : {"machine", "cpu_model"}) machine.model = context.value(key, machine.model);
  return machine;
}

// The benchmark's name, and the aggregate's or "" for a repetition. Early versions show it only in a suffix.
std::pair<std::string, std::string> NameOf(const Json& row) {
  const std::string name = row.at("name");
  if (row.value("run_type", "") == "iteration") return {name, ""};
  if (row.contains("aggregate_name") && row.contains("run_name"))
    return {row["run_name"], row["aggregate_name"]};
  for (const std::string aggregate : {"mean", "median", "stddev", "cv", "BigO", "RMS"}) {
    if (name.ends_with("_" + aggregate))
      return {name.substr(0, name.size() - aggregate.size() - 1), aggregate};
  }
  return {name, row.value("aggregate_name", "")};
}

std::map<std::string, BenchmarkResult> ResultsOf(const Json& rows) {
  std::map<std::string, std::map<std::string, BenchmarkResult>> by_aggregate;
  bool any_timed = false;
  for (const Json& row : rows) {
    const auto [name, aggregate] = NameOf(row);
    if (!aggregate.empty() && aggregate != "median" && aggregate != "mean") continue;
    BenchmarkResult& result = by_aggregate[name][aggregate];
    const double time_ns = row.value("real_time", 0.0) * NanosecondsIn(row.value("time_unit", "ns"));
    any_timed |= row.contains("real_time") || row.contains("error_occurred");
    result.label = row.value("label", "");
    if (row.value("error_occurred", false)) {
      result.failure = "it reported an error: " + row.value("error_message", "");
    } else if (row.value("skipped", false)) {
      result.skipped = true;
    } else if (IsValidTime(time_ns)) {
      result.samples_ns.push_back(time_ns);
    } else {
      result.failure = "its time is not a positive number";
    }
  }
  if (!any_timed) Fail("it has no timed benchmark");
  std::map<std::string, BenchmarkResult> results;
  for (auto& [name, kinds] : by_aggregate) {
    BenchmarkResult& result = results[name] =
        std::move(kinds.contains("") ? kinds[""] : kinds.rbegin()->second);
    if (!result.failure.empty()) result.samples_ns.clear();
  }
  return results;
}

}  // namespace

BenchmarkFile ReadBenchmarkFile(const std::string& path, const std::string& name) {
  const std::string text = ReadForeignJson(path);
  const std::string& called = name.empty() ? path : name;
  if (text.find_first_not_of(" \t\r\n") == std::string::npos)
    Fail("{} is empty; did the benchmark program run?", called);
  try {
    const Json json = Json::parse(text);
    if (!json.contains("benchmarks")) Fail("it has no \"benchmarks\"");
    const Json context = json.value("context", Json::object());
    return {MachineOf(context), context.value("host_name", ""), Hash(text), ResultsOf(json["benchmarks"])};
  } catch (const Json::parse_error& error) {
    if (error.byte > text.size()) Fail("{} is cut off; did the benchmark program finish?", called);
    Fail("{} is not JSON in UTF-8, at byte {}; write it with --benchmark_out=FILE", called, error.byte);
  } catch (const std::exception& error) {
    Fail("{} is not Google Benchmark's output: {}", called, error.what());
  }
}

}  // namespace hone
