// A model's graph with every size fixed. It is also the interface of the module that holds the onnx library.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace hone::model {

using Shape = std::vector<int64_t>;

struct Value {
  std::string type;            // as the kernel language names it; empty if it does not
  std::optional<Shape> shape;  // none if it could not be inferred
  bool constant = false;       // whatever the inputs hold
  bool is_output = false;
  std::optional<std::vector<double>> numbers;  // of a small constant
};

struct Node {
  std::string op;
  std::vector<std::string> inputs;  // an absent one is ""
  std::vector<std::string> outputs;
  std::map<std::string, std::vector<double>> numbers;  // attributes
};

struct Model {
  std::string error;
  std::vector<Node> nodes;  // in order, without those that only compute constants
  std::map<std::string, Value> values;
};

// `sizes` are the dynamic ones, by name; one with no name is INPUT:AXIS.
using Reader = void(const std::string& path, const std::map<std::string, int64_t>& sizes, Model& model);
inline constexpr const char* kReaderName = "hone_read_onnx";

}  // namespace hone::model

extern "C" __attribute__((visibility("default"))) hone::model::Reader hone_read_onnx;
