// What the readers of models and of shape files share.
#pragma once

#include <array>

#include "results/extract/extraction.h"
#include "results/extract/model.h"

namespace hone {

// A convolution, or with no output channels a max pool. Pairs are a height and a width.
struct Window {
  using Pair = std::array<int64_t, 2>;

  int64_t batch = 1;
  int64_t groups = 1;
  int64_t input_channels = 0;
  int64_t output_channels = 0;
  Pair input{};
  Pair output{};
  Pair taps{};
  Pair stride{};
  Pair padding{};  // before the first element
  bool dilated = false;
};

// These throw Error, with the reason, for what no built-in kernel computes.
std::string WindowWorkload(const Window& window);
std::string MatmulWorkload(const model::Shape& left, const model::Shape& right, bool constant_weights);

class Collector {
 public:
  // `type` overrides each workload's, unless it is empty.
  explicit Collector(std::string type) : type_(std::move(type)) {}

  // Throws Error unless it is a workload. An empty `type` is left to the kernel.
  void Add(std::string workload, const std::string& type, int64_t weight = 1);
  void LeaveOut(const std::string& what, int64_t weight = 1) { extraction_.left_out[what] += weight; }
  bool HasType() const { return !type_.empty(); }
  Extraction Finish() && { return std::move(extraction_); }

 private:
  std::string type_;
  Extraction extraction_;
  std::map<std::string, size_t> positions_;
};

void CollectModel(const model::Model& model, Collector& collector);
// `batch` overrides each descriptor's, unless it is 0.
void CollectShapes(const Source& file, int64_t batch, Collector& collector);

// Of all but the last `but` sizes.
int64_t Product(const model::Shape& shape, size_t but = 0);

}  // namespace hone
