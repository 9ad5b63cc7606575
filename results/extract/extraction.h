// The workloads of a model, or of a list of shapes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "search_spaces/language/binder.h"

namespace hone {

struct Extraction {
  std::vector<std::pair<std::string, int64_t>> workloads;  // with their weights, in the order first met
  std::map<std::string, int64_t> left_out;                 // how often each thing was, with any reason
};

// An ONNX model takes its dynamic sizes as settings, and a benchdnn file mb. Either takes T, for every
// workload's type. Throws Error.
Extraction Extract(const std::string& path, Settings settings);

// Throws Error, saying what to install.
void RequireOnnx();

}  // namespace hone
