#include "results/extract/extraction.h"

#include <llvm/ADT/StringRef.h>

#include <algorithm>

#include "results/extract/collector.h"
#include "search_spaces/arithmetic.h"
#include "search_spaces/optional_module.h"
#include "search_spaces/text.h"
#include "search_spaces/workload.h"

namespace hone {
namespace {

model::Reader* OnnxReader() {
  return reinterpret_cast<model::Reader*>(LoadOptionalModule("onnx", model::kReaderName, "An ONNX model",
                                                             "Debian's libonnx-dev and libprotobuf-dev"));
}

// They broadcast one by one, from the last, so leading ones make no difference.
model::Shape BatchSizes(const model::Shape& operand) {
  const auto end = operand.end() - std::min<ptrdiff_t>(std::ssize(operand), 2);
  return {std::find_if(operand.begin(), end, [](int64_t size) { return size != 1; }), end};
}

}  // namespace

int64_t Product(const model::Shape& shape, size_t but) {
  int64_t product = 1;
  for (size_t i = 0; i + but < shape.size(); ++i) product = CheckedMultiply(product, shape[i]);
  return product;
}

std::string WindowWorkload(const Window& window) {
  const bool depthwise =
      window.groups > 1 && window.groups == window.input_channels && window.groups == window.output_channels;
  if (window.dilated) Fail("dilated");
  if (window.groups != 1 && !depthwise) Fail("grouped");
  const int64_t stride = window.stride[window.output[1] > 1 ? 1 : 0];
  Window::Pair input = window.input;
  bool even = window.padding[0] == window.padding[1] && window.padding[0] >= 0;
  for (const int axis : {0, 1}) {
    if (stride < 1 || (window.output[axis] > 1 && window.stride[axis] != stride)) Fail("unequal strides");
    even &= FloorDiv(input[axis] + 2 * window.padding[axis] - window.taps[axis], stride) + 1 ==
            window.output[axis];
  }
  // Uneven padding takes the same work as an input that is padded already.
  for (int axis = 0; !even && axis < 2; ++axis)
    input[axis] = CheckedMultiply(window.output[axis] - 1, stride) + window.taps[axis];
  const bool pools = window.output_channels == 0;
  std::string text = fmt::format("{} N={} H={} W={} C={}",
                                 pools ? "max_pool2d" : (depthwise ? "depthwise_conv2d" : "conv2d"),
                                 window.batch, input[0], input[1], window.input_channels);
  if (!pools && !depthwise) text += fmt::format(" K={}", window.output_channels);
  text += fmt::format(" R={} S={}", window.taps[0], window.taps[1]);
  if (stride != 1) text += fmt::format(" stride={}", stride);
  if (even && window.padding[0] != 0) text += fmt::format(" padding={}", window.padding[0]);
  return text;
}

std::string MatmulWorkload(const model::Shape& left, const model::Shape& right, bool constant_weights) {
  if (left.empty() || right.empty()) Fail("a scalar operand");
  const int64_t depth = left.back();
  const int64_t columns = right.size() > 1 ? right.back() : 1;
  if (right[right.size() - std::min<size_t>(right.size(), 2)] != depth) Fail("inner sizes that differ");
  if (Product(right, 2) == 1)
    return fmt::format("{} M={} N={} K={}", constant_weights ? "linear" : "matmul", Product(left, 1), columns,
                       depth);
  if (BatchSizes(left) != BatchSizes(right)) Fail("a broadcast batch");
  return fmt::format("batch_matmul B={} M={} N={} K={}", Product(left, 2), left[left.size() - 2], columns,
                     depth);
}

void Collector::Add(std::string workload, const std::string& type, int64_t weight) {
  const std::string& chosen = type.empty() || type_.empty() ? type : type_;
  if (!chosen.empty() && chosen != "f32") workload += " T=" + chosen;
  if (!positions_.contains(workload)) {
    ParseWorkload(workload);
    positions_[workload] = extraction_.workloads.size();
    extraction_.workloads.emplace_back(workload, 0);
  }
  extraction_.workloads[positions_[workload]].second += weight;
}

void RequireOnnx() { OnnxReader(); }

Extraction Extract(const std::string& path, Settings settings) {
  const auto type = settings.extract("T");
  if (type && !ParseScalarType(type.mapped()))
    Fail("T={}: expected f32, f64, f16, bf16, i8, u8 or i32", type.mapped());
  Collector collector(type ? type.mapped() : "");
  std::map<std::string, int64_t> sizes;
  for (const auto& [name, text] : settings) {
    sizes[name] = ParseInteger(text).value_or(0);
    if (sizes[name] < 1 || sizes[name] > kMaxSize)
      Fail("{}={}: a size is a whole number from 1 to {}", name, text, kMaxSize);
  }
  if (llvm::StringRef(path).ends_with_insensitive(".onnx")) {
    model::Model model;
    OnnxReader()(path, sizes, model);
    if (!model.error.empty()) Fail("{}: {}", path, model.error);
    CollectModel(model, collector);
  } else {
    if (sizes.size() > sizes.count("mb")) Fail("a benchdnn file takes only mb=N and T=TYPE");
    CollectShapes({path, ReadTextFile(path)}, sizes["mb"], collector);
  }
  return std::move(collector).Finish();
}

}  // namespace hone
