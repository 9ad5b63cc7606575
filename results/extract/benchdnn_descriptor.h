// benchdnn's descriptors of convolutions, pooling, inner products and matrix products.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "results/extract/model.h"

namespace hone::benchdnn {

enum class Driver : uint8_t { kUnnamed, kConv, kPool, kInnerProduct, kMatmul };

class Descriptor {
 public:
  // With no driver named, its form tells which it is for. Throws Error if benchdnn would not take it.
  Descriptor(const std::string& text, Driver driver);

  Driver driver() const { return driver_; }
  // The N of a name that ends in *N, by which oneDNN's lists say how often a model has the shape; else 1.
  int64_t weight() const { return weight_; }

  // `batch` overrides its own, unless it is 0. Throws Error, with the reason, for what no built-in kernel
  // computes.
  std::string Workload(int64_t batch) const;
  // Of an inner product.
  std::string QuantizedWorkload(int64_t batch) const;

 private:
  struct Axis {
    int64_t input = 1;
    int64_t output = 1;
    int64_t taps = 1;
    int64_t stride = 1;
    int64_t padding = 0;  // before the first element
    bool dilated = false;
    bool transposed = false;  // no padding of a convolution's explains its output
  };

  int64_t Field(const std::string& name, int64_t otherwise) const;
  void ReadAxes();
  Axis ReadAxis(char letter) const;
  int64_t Features() const;
  std::string SlidingWorkload(int64_t batch) const;
  std::string ProductWorkload() const;

  Driver driver_;
  bool is_named_;  // whether the file named the driver
  int64_t weight_ = 1;
  std::map<std::string, int64_t> fields_;
  std::map<char, Axis> axes_;         // by d, h and w
  std::vector<model::Shape> shapes_;  // a matrix product's operands, and any result
};

// Throws Error.
int64_t ParseSize(std::string_view text);

}  // namespace hone::benchdnn
