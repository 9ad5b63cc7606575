#include "results/benchmark_file.h"

#include <llvm/ADT/StringRef.h>
#include <llvm/Support/VersionTuple.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "results/foreign_json.h"
#include "results/records.h"
#include "search_spaces/error.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr std::string_view kTagMark = " #";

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

// Versions before 1.8.4 do not name themselves. A later one that was built without its number says 0.0.0.
bool DividesByThreads(const Json& context) {
  if (!context.contains("library_version")) return true;
  const std::string text = context["library_version"];
  const llvm::StringRef number =
      llvm::StringRef(text).ltrim('v').take_while([](char c) { return c == '.' || (c >= '0' && c <= '9'); });
  llvm::VersionTuple version;
  return !version.tryParse(number) && version.getMajor() > 0 && version < llvm::VersionTuple(1, 9);
}

int64_t WholeField(const Json& row, const char* key, int64_t otherwise) {
  constexpr double kGreatest = 1e15;
  if (!row.contains(key) || !row[key].is_number()) return otherwise;
  return static_cast<int64_t>(std::clamp(row[key].get<double>(), 0.0, kGreatest));
}

int64_t ThreadsOf(const Json& row, llvm::StringRef name) {
  const int64_t named = ParseInteger(name.rsplit("/threads:").second).value_or(1);
  return std::max<int64_t>(WholeField(row, "threads", named), 1);
}

void AddRow(const Json& row, BenchmarkResult& result) {
  const double time_ns = row.value("real_time", 0.0) * NanosecondsIn(row.value("time_unit", "ns"));
  if (const Json label = row.value("label", Json()); label.is_string()) result.label = label;
  if (row.value("error_occurred", Json()) == true) {
    result.failure = "it reported an error: " + row.value("error_message", "");
  } else if (row.value("skipped", Json()) == true) {
    result.skipped = true;
  } else if (IsValidTime(time_ns)) {
    result.samples_ns.push_back(time_ns);
  } else {
    result.failure = "its time is not a positive number";
  }
}

// A benchmark's place in its program, which tells it from others of its name.
using Place = std::pair<int64_t, int64_t>;

// `seen` counts the rows that are alike: versions with no family_index write one for each benchmark.
Place PlaceOf(const Json& row, const std::string& kind, std::map<std::string, int64_t>& seen) {
  if (row.contains("family_index"))
    return {WholeField(row, "family_index", 0), WholeField(row, "per_family_instance_index", 0)};
  if (!row.contains("repetition_index") && !row.contains("aggregate_name")) return {0, 0};
  return {seen[fmt::format("{} {}", kind, WholeField(row, "repetition_index", 0))]++, 0};
}

// Moves the benchmarks' rows to `rows`. A user's counters follow a row's own keys, and may repeat them.
Json ParseTakingRows(const std::string& text, std::vector<Json>& rows) {
  using Event = Json::parse_event_t;
  bool in_rows = false;
  std::set<std::string> keys;
  return Json::parse(text, [&](int depth, Event event, Json& parsed) {
    if (depth == 1 && event == Event::key) in_rows = parsed == "benchmarks";
    if (in_rows && depth == 3 && event == Event::key) return keys.insert(parsed.get<std::string>()).second;
    if (!in_rows || depth != 2 || event != Event::object_end) return true;
    rows.push_back(parsed);
    keys.clear();
    return false;
  });
}

void AddResults(const std::vector<Json>& rows, bool divides_by_threads, BenchmarkFile& file) {
  std::map<std::pair<std::string, Place>, std::map<std::string, BenchmarkResult>> by_aggregate;
  std::map<std::string, int64_t> seen;
  bool any_timed = false;
  for (const Json& row : rows) {
    const auto [name, aggregate] = NameOf(row);
    if (!aggregate.empty() && aggregate != "median" && aggregate != "mean") continue;
    BenchmarkResult& result = by_aggregate[{name, PlaceOf(row, name + " " + aggregate, seen)}][aggregate];
    result.threads = ThreadsOf(row, name);
    result.divisor = divides_by_threads ? result.threads : 1;
    AddRow(row, result);
    any_timed |= row.contains("real_time") || row.contains("error_occurred");
  }
  if (!any_timed) return;
  for (auto& [benchmark, kinds] : by_aggregate) {
    BenchmarkResult& result = kinds.contains("") ? kinds[""] : kinds.rbegin()->second;
    if (!result.failure.empty()) result.samples_ns.clear();
    file.Add(benchmark.first, std::move(result));
  }
}

// Its parts, the last first.
std::vector<std::string> Reversed(const std::string& path) {
  std::vector<std::string> parts = Split(fs::path(path).lexically_normal().string(), '/');
  std::erase_if(parts, [](const std::string& part) { return part.empty() || part == ".."; });
  std::ranges::reverse(parts);
  return parts;
}

// One path that ends in another is taken for the same program, started from another folder.
std::string ShortestName(const std::string& path, const std::vector<std::string>& others) {
  const std::vector<std::string> own = Reversed(path);
  ptrdiff_t length = std::min<ptrdiff_t>(std::ssize(own), 1);
  for (const std::string& other : others) {
    const std::vector<std::string> theirs = Reversed(other);
    const auto differ = std::ranges::mismatch(own, theirs);
    if (differ.in1 != own.end() && differ.in2 != theirs.end())
      length = std::max(length, differ.in1 - own.begin() + 1);
  }
  return Join({own.rend() - length, own.rend()}, "/");
}

// A re-run has no benchmark that its run lacks.
bool OverlapInPart(const BenchmarkFile& one, const BenchmarkFile& other) {
  const auto shared = static_cast<size_t>(std::ranges::count_if(
      one.results, [&](const auto& entry) { return other.results.contains(entry.first); }));
  return shared > 0 && shared < std::min(one.results.size(), other.results.size());
}

}  // namespace

void BenchmarkFile::Add(const std::string& name, BenchmarkResult result) {
  std::string free = name;
  for (int number = 2; results.contains(free); ++number) free = TaggedName(name, std::to_string(number));
  results[free] = std::move(result);
}

std::string TaggedName(const std::string& name, const std::string& tag) {
  return fmt::format("{}{}{}", name, kTagMark, tag);
}

std::vector<std::string> UntaggedNames(const std::string& name) {
  std::vector<std::string> names = {name};
  for (size_t mark = 0; (mark = names.back().rfind(kTagMark)) != std::string::npos;)
    names.push_back(name.substr(0, mark));
  return names;
}

BenchmarkFile ParseBenchmarkFile(const std::string& text, const std::string& origin) {
  if (text.find_first_not_of(" \t\r\n") == std::string::npos)
    Fail("{} is empty; did the benchmark program run?", origin);
  try {
    std::vector<Json> rows;
    const Json json = ParseTakingRows(text, rows);
    if (!json.contains("benchmarks")) Fail("it has no \"benchmarks\"");
    const Json context = json.value("context", Json::object());
    BenchmarkFile file{.machine = MachineOf(context),
                       .host = context.value("host_name", ""),
                       .digest = Hash(text),
                       .origin = origin,
                       .executable = context.value("executable", "")};
    AddResults(rows, DividesByThreads(context), file);
    return file;
  } catch (const Json::parse_error& error) {
    if (error.byte > text.size()) Fail("{} is cut off; did the benchmark program finish?", origin);
    Fail("{} is not JSON in UTF-8, at byte {}; write it with --benchmark_out=FILE", origin, error.byte);
  } catch (const std::exception& error) {
    Fail("{} is not Google Benchmark's output: {}", origin, error.what());
  }
}

BenchmarkFile ReadBenchmarkFile(const std::string& path) {
  BenchmarkFile file = ParseBenchmarkFile(ReadForeignJson(path), path);
  if (file.results.empty()) Fail("{} has no timed benchmark", path);
  return file;
}

void NamePrograms(std::vector<BenchmarkFile>& files) {
  std::vector<std::string> paths;
  for (const BenchmarkFile& file : files) {
    const auto clashes = [&](const BenchmarkFile& other) { return OverlapInPart(file, other); };
    paths.push_back(file.executable.empty() && std::ranges::any_of(files, clashes) ? file.origin
                                                                                   : file.executable);
  }
  for (size_t i = 0; i < files.size(); ++i) files[i].program = ShortestName(paths[i], paths);
}

}  // namespace hone
