// The JSON that a Google Benchmark program writes.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace hone {

struct BenchmarkResult {
  // Real time of each repetition; or with only aggregates, their median or mean.
  std::vector<double> samples_ns;
  std::string label;
  std::string failure;  // if it has one, there are no samples
  bool skipped = false;
  int64_t threads = 1;
  // What the time of one thread's iteration has been divided by. Before version 1.9.0 that is the threads.
  int64_t divisor = 1;
};

// The factor that turns a time with one BenchmarkResult::divisor into that with another.
inline double Conversion(int64_t from, int64_t to) {
  return static_cast<double>(from) / static_cast<double>(to);
}

// The context names no CPU, so a machine is known by its CPU count and caches, and by a model where one is
// known.
struct Machine {
  std::string shape;
  std::string model;

  bool Matches(const Machine& other) const {
    return shape == other.shape && (model == other.model || model.empty() || other.model.empty());
  }
  std::string Text() const { return model.empty() ? shape : model + ", " + shape; }
  auto operator<=>(const Machine&) const = default;
};

struct BenchmarkFile {
  Machine machine;
  std::string host;
  std::string digest;
  std::map<std::string, BenchmarkResult> results;
  std::string origin;      // its path, or what else messages call it
  std::string executable;  // as its context gives it, if it does
  std::string program;     // see NamePrograms

  // Adds a result, as "NAME #2" and on if the name is taken.
  void Add(const std::string& name, BenchmarkResult result);
};

// The name of a benchmark that shares its own with others: `tag` is a number or a program.
std::string TaggedName(const std::string& name, const std::string& tag);
// The name, and then what it would be without each tag that it seems to have.
std::vector<std::string> UntaggedNames(const std::string& name);

// It has at least one result. Throws Error.
BenchmarkFile ReadBenchmarkFile(const std::string& path);
// `text` is as ForeignJson gives it. There may be no results. Throws Error.
BenchmarkFile ParseBenchmarkFile(const std::string& text, const std::string& origin);

// Gives each file the end of its executable's path, as short as tells the programs apart. Files that name no
// executable are one program, with no name, unless that would mix up two benchmarks.
void NamePrograms(std::vector<BenchmarkFile>& files);

}  // namespace hone
