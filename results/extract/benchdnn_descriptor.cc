#include "results/extract/benchdnn_descriptor.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "results/extract/collector.h"
#include "search_spaces/arithmetic.h"
#include "search_spaces/text.h"

namespace hone::benchdnn {
namespace {

using llvm::StringRef;
using Fields = std::map<std::string, int64_t>;

constexpr int64_t kDefaultBatch = 2;

std::vector<model::Shape> ReadShapes(StringRef text) {
  std::vector<model::Shape> shapes;
  for (const std::string& tensor : Split(text.rtrim('_'), ':')) {
    model::Shape& shape = shapes.emplace_back();
    for (const std::string& size : Split(tensor, 'x')) shape.push_back(ParseSize(size));
  }
  if (shapes.size() < 2 || shapes.size() > 3)
    Fail("a matrix product has two or three shapes, not '{:.40}'", text.str());
  return shapes;
}

Fields ReadFields(StringRef text) {
  Fields fields;
  while (!(text = text.ltrim('_')).empty()) {
    const StringRef name = text.take_while(llvm::isAlpha);
    const StringRef digits = text.drop_front(name.size()).take_while(llvm::isDigit);
    const bool spatial =
        name.size() == 2 && StringRef("iokspd").contains(name[0]) && StringRef("dhw").contains(name[1]);
    if (!spatial && !llvm::is_contained({"g", "mb", "ic", "oc"}, name))
      Fail("'{:.40}' is no part of a benchdnn descriptor", text.str());
    fields[name.str()] = ParseSize(digits);
    text = text.drop_front(name.size() + digits.size());
  }
  return fields;
}

// The first field that only a sliding window has, or "".
std::string WindowField(const Fields& fields) {
  for (const auto& [name, size] : fields) {
    if (name != "mb" && name != "oc" && name[0] != 'i') return name;
  }
  return "";
}

}  // namespace

int64_t ParseSize(std::string_view text) {
  const int64_t size = ParseInteger(text).value_or(-1);
  if (size < 0 || size > kMaxSize) Fail("'{:.40}' is not a size", text);
  return size;
}

Descriptor::Descriptor(const std::string& text, Driver driver)
    : driver_(driver), is_named_(driver != Driver::kUnnamed) {
  const std::string lower = StringRef(text).lower();
  const auto [sizes, name] = StringRef(lower).split('n');
  const StringRef repeats = name.rsplit('*').second.rtrim("\"'");
  if (!repeats.empty() && llvm::all_of(repeats, llvm::isDigit)) weight_ = ParseSize(repeats);
  if (driver_ == Driver::kMatmul || (!is_named_ && sizes.contains(':'))) {
    driver_ = Driver::kMatmul;
    shapes_ = ReadShapes(sizes);
    return;
  }
  fields_ = ReadFields(sizes);
  const std::string of_window = WindowField(fields_);
  if (!is_named_) driver_ = of_window.empty() ? Driver::kInnerProduct : Driver::kConv;
  if (driver_ == Driver::kInnerProduct && !of_window.empty()) Fail("an inner product has no {}", of_window);
  if (driver_ == Driver::kPool) {
    if (Field("ic", 0) == 0 || fields_.contains("oc") || fields_.contains("g"))
      Fail("pooling has ic, and neither oc nor g");
  } else if (Field("ic", 0) == 0 || Field("oc", 0) == 0) {
    Fail("the descriptor needs ic and oc{}", is_named_ ? "" : "; if it is for pooling, put --pool before it");
  }
  ReadAxes();
}

int64_t Descriptor::Field(const std::string& name, int64_t otherwise) const {
  const auto found = fields_.find(name);
  return found != fields_.end() ? found->second : otherwise;
}

// A depth alone is a cube, a height with no width is a square, and a width alone is a row.
void Descriptor::ReadAxes() {
  std::string given;
  for (const char letter : {'d', 'h', 'w'}) {
    const auto speaks_of = [&](const auto& field) {
      const auto& [name, size] = field;
      return name.size() == 2 && name[1] == letter && size != (name[0] == 's' ? 1 : 0);
    };
    if (llvm::any_of(fields_, speaks_of)) given += letter;
    axes_[letter] = given.ends_with(letter) ? ReadAxis(letter) : Axis();
  }
  if (given.empty() && driver_ != Driver::kInnerProduct)
    Fail("the descriptor needs an input's and a kernel's size");
  if (given == "dh" || given == "dw") Fail("with a depth, give both the height and the width, or neither");
  if (given == "d") axes_['h'] = axes_['d'];
  if (given == "d" || given == "h") axes_['w'] = axes_['h'];
}

Descriptor::Axis Descriptor::ReadAxis(char letter) const {
  const auto field = [&](char kind, int64_t otherwise) { return Field({kind, letter}, otherwise); };
  Axis axis{.input = field('i', 0), .taps = field('k', 0), .stride = field('s', 1)};
  if (driver_ == Driver::kInnerProduct) return axis;
  if (axis.input == 0 || axis.taps == 0) Fail("the descriptor needs both i{0} and k{0}", letter);
  if (axis.stride == 0) Fail("s{} is 0", letter);
  // A dilation of 0 is dense.
  const int64_t span = (axis.taps - 1) * (field('d', 0) + 1) + 1;
  axis.dilated = span != axis.taps;
  axis.output = field('o', 0);
  if (axis.output == 0) {
    axis.padding = field('p', 0);
    axis.output = (axis.input - span + 2 * axis.padding) / axis.stride + 1;
    if (axis.output <= 0) Fail("k{0} is larger than i{0} with its padding", letter);
    return axis;
  }
  const int64_t both_paddings = CheckedMultiply(axis.output - 1, axis.stride) - axis.input + span;
  axis.padding = field('p', both_paddings / 2);
  const bool ends_in_padding = both_paddings - axis.padding >= span;
  axis.transposed = ends_in_padding && axis.output > axis.input && both_paddings != 2 * field('p', 0);
  return axis;
}

std::string Descriptor::Workload(int64_t batch) const {
  if (driver_ == Driver::kMatmul) return ProductWorkload();
  if (batch == 0) batch = Field("mb", kDefaultBatch);
  if (driver_ != Driver::kInnerProduct) return SlidingWorkload(batch);
  return MatmulWorkload({batch, Features()}, {Features(), Field("oc", 0)}, /*constant_weights=*/true);
}

std::string Descriptor::QuantizedWorkload(int64_t batch) const {
  return fmt::format("linear_i8 M={} N={} K={}", batch > 0 ? batch : Field("mb", kDefaultBatch),
                     Field("oc", 0), Features());
}

int64_t Descriptor::Features() const {
  return Product({Field("ic", 0), axes_.at('d').input, axes_.at('h').input, axes_.at('w').input});
}

std::string Descriptor::SlidingWorkload(int64_t batch) const {
  const Axis& depth = axes_.at('d');
  if (depth.input != 1 || depth.output != 1 || depth.taps != 1) Fail("three dimensions");
  Window window{batch, Field("g", 1), Field("ic", 0), Field("oc", 0)};
  for (const int i : {0, 1}) {
    const Axis& axis = axes_.at("hw"[i]);
    // oneDNN's lists of deconvolutions do not name their driver.
    if (axis.transposed && !is_named_) Fail("a deconvolution's sizes");
    window.input[i] = axis.input;
    window.output[i] = axis.output;
    window.taps[i] = axis.taps;
    window.stride[i] = axis.stride;
    window.padding[i] = axis.padding;
    window.dilated |= axis.dilated;
  }
  return WindowWorkload(window);
}

std::string Descriptor::ProductWorkload() const {
  const model::Shape& left = shapes_[0];
  const model::Shape& right = shapes_[1];
  if (left.size() < 2 || left.size() != right.size()) Fail("ranks that differ, or are under 2");
  model::Shape result = left;
  result.back() = right.back();
  for (size_t i = 0; i + 2 < result.size(); ++i) result[i] = std::max(left[i], right[i]);
  if (shapes_.size() == 3 && shapes_[2] != result) Fail("a result of another shape");
  return MatmulWorkload(left, right, /*constant_weights=*/false);
}

}  // namespace hone::benchdnn
