// benchdnn's descriptors of convolutions, inner products and matrix products.
#include <llvm/ADT/StringExtras.h>

#include "results/extract/collector.h"
#include "search_spaces/arithmetic.h"
#include "search_spaces/text.h"
#include "search_spaces/workload.h"

namespace hone {
namespace {

using Fields = std::map<std::string, int64_t>;

int64_t Size(llvm::StringRef text) {
  const int64_t size = ParseInteger(text).value_or(-1);
  if (size < 0 || size > kMaxSize) Fail("'{:.40}' is not a size", text.str());
  return size;
}

model::Shape ReadShape(llvm::StringRef text) {
  model::Shape shape;
  for (const std::string& size : Split(text, 'x')) shape.push_back(Size(size));
  return shape;
}

Fields ReadFields(llvm::StringRef text) {
  Fields fields;
  while (!(text = text.ltrim('_')).empty()) {
    const llvm::StringRef name = text.take_while(llvm::isAlpha);
    const llvm::StringRef digits = text.drop_front(name.size()).take_while(llvm::isDigit);
    const bool spatial = name.size() == 2 && llvm::StringRef("iokspd").contains(name[0]) &&
                         llvm::StringRef("dhw").contains(name[1]);
    if (!spatial && !llvm::is_contained({"g", "mb", "ic", "oc"}, name))
      Fail("'{:.40}' is no part of a benchdnn descriptor", text.str());
    fields[name.str()] = Size(digits);
    text = text.drop_front(name.size() + digits.size());
  }
  if (fields["ic"] == 0 || fields["oc"] == 0) Fail("the descriptor needs ic and oc");
  return fields;
}

std::string FieldsWorkload(Fields fields, int64_t batch) {
  const auto field = [&](const std::string& name, int64_t otherwise) {
    return fields.contains(name) ? fields[name] : otherwise;
  };
  Window window{batch > 0 ? batch : field("mb", 2), field("g", 1), fields["ic"], fields["oc"]};
  if (!fields.contains("kh") && !fields.contains("kw") && !fields.contains("kd")) {
    const int64_t depth = Product({fields["ic"], field("id", 1), field("ih", field("id", 1)),
                                   field("iw", field("ih", field("id", 1)))});
    return MatmulWorkload({window.batch, depth}, {depth, fields["oc"]}, /*constant_weights=*/true);
  }
  if (fields.contains("id")) Fail("three dimensions");
  for (const int axis : {0, 1}) {
    // Missing widths copy the heights, and missing heights are 1.
    const std::string suffix = axis == 1 && fields.contains("iw") ? "w" : "h";
    const int64_t input = window.input[axis] = field("i" + suffix, 1);
    const int64_t taps = window.taps[axis] = field("k" + suffix, 1);
    const int64_t stride = window.stride[axis] = std::max<int64_t>(field("s" + suffix, 1), 1);
    window.output[axis] = field("o" + suffix, (input + 2 * field("p" + suffix, 0) - taps) / stride + 1);
    window.padding[axis] =
        field("p" + suffix, std::max<int64_t>(((window.output[axis] - 1) * stride + taps - input) / 2, 0));
    window.dilated |= field("d" + suffix, 0) > 0;
  }
  return WindowWorkload(window);
}

void CollectDescriptor(llvm::StringRef word, int64_t batch, Collector& collector) {
  if (word.starts_with("--")) return collector.LeaveOut("the option " + word.split('=').first.str());
  const auto [sizes, name] = word.split('n');
  const int64_t weight = name.contains('*') ? Size(name.rsplit('*').second) : 1;
  const bool is_product = sizes.contains(':');
  const model::Shape left = is_product ? ReadShape(sizes.split(':').first) : model::Shape();
  const model::Shape right =
      is_product ? ReadShape(sizes.split(':').second.split(':').first.rtrim('_')) : model::Shape();
  const Fields fields = is_product ? Fields() : ReadFields(sizes);
  try {
    if (weight > 0)
      collector.Add(is_product ? MatmulWorkload(left, right, /*constant_weights=*/false)
                               : FieldsWorkload(fields, batch),
                    "f32", weight);
  } catch (const Error& error) {
    collector.LeaveOut(fmt::format("{} ({})", is_product ? "matmul" : "convolution", error.what()), weight);
  }
}

}  // namespace

void CollectShapes(const Source& file, int64_t batch, Collector& collector) {
  const std::vector<std::string> lines = Split(file.text, '\n');
  for (int line = 0; line < Count(lines); ++line) {
    try {
      for (const std::string& word : SplitWords(lines[line]))
        CollectDescriptor(llvm::StringRef(word).lower(), batch, collector);
    } catch (const Error& error) {
      Fail("{}:{}: {}", file.name, line + 1, error.what());
    }
  }
}

}  // namespace hone
