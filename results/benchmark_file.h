// The JSON that a Google Benchmark program writes.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace hone {

struct BenchmarkResult {
  std::vector<double>
      samples_ns;  // real time of each repetition; or with only aggregates, their median or mean
  std::string label;
  std::string failure;  // if it has one, there are no samples
  bool skipped = false;
};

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
  std::map<std::string, BenchmarkResult> results;  // not empty
};

// Throws Error, which calls the file `name` if that is given.
BenchmarkFile ReadBenchmarkFile(const std::string& path, const std::string& name = "");

}  // namespace hone
