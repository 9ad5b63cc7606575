#include "results/npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Endian.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Regex.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "results/files.h"
#include "search_spaces/arithmetic.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

constexpr llvm::StringLiteral kMagic = "\x93NUMPY";
constexpr size_t kMaxHeaderBytes = 1 << 16;

// Such as "f4".
std::string CodeOf(ScalarType type) {
  return fmt::format("{}{}", Traits(type).numpy_name[0], type == ScalarType::kBF16 ? 4 : Bytes(type));
}

std::string DescribeCode(const std::string& code) {
  for (int i = 0; i < kScalarTypes; ++i) {
    const auto type = static_cast<ScalarType>(i);
    if (CodeOf(type) == code) return std::string(Traits(type).numpy_name);
  }
  return "dtype '" + code + "'";
}

struct Array {
  std::string code;  // such as "f4"
  bool big_endian = false;
  bool column_major = false;
  std::vector<int64_t> shape;
  llvm::StringRef data;
};

Array ParseFile(const std::string& path, llvm::StringRef bytes) {
  if (bytes.starts_with("PK")) Fail("{} is a .npz archive; save one array with numpy.save", path);
  if (!bytes.consume_front(kMagic) || bytes.size() < 6) Fail("{} is not a .npy file", path);
  const int version = static_cast<unsigned char>(bytes[0]);
  if (version < 1 || version > 3) Fail("{} has .npy version {}; hone reads 1 to 3", path, version);
  const size_t length = version == 1 ? llvm::support::endian::read16le(bytes.data() + 2)
                                     : llvm::support::endian::read32le(bytes.data() + 2);
  bytes = bytes.drop_front(version == 1 ? 4 : 6);
  if (length > bytes.size() || length > kMaxHeaderBytes)
    Fail("{} is cut short or has a damaged header", path);

  const auto field = [&](const std::string& name, const std::string& value) {
    llvm::SmallVector<llvm::StringRef, 2> groups;
    if (!llvm::Regex("['\"]" + name + "['\"] *: *" + value).match(bytes.take_front(length), &groups)) {
      Fail("{} does not hold a plain array: its header has no usable '{}'", path, name);
    }
    return groups[1].str();
  };
  const std::string type = field("descr", "['\"]([<>|=][a-zA-Z][0-9]*)");
  Array array{type.substr(1),
              type[0] == '>',
              field("fortran_order", "(True|False)") == "True",
              {},
              bytes.drop_front(length)};
  for (const std::string& piece : Split(field("shape", "\\(([0-9L, ]*)\\)"), ',')) {
    const llvm::StringRef digits = llvm::StringRef(piece).trim(" L");
    if (!digits.empty()) array.shape.push_back(ParseInteger(digits).value_or(-1));
  }
  return array;
}

void CopyRowMajor(const Array& array, int64_t count, int64_t bytes, char* out) {
  if (!array.column_major && count > 0) std::memcpy(out, array.data.data(), count * bytes);
  for (int64_t i = 0; array.column_major && i < count; ++i) {
    int64_t source = 0;
    for (int64_t d = Count(array.shape) - 1, rest = i; d >= 0; rest /= array.shape[d--])
      source = source * array.shape[d] + rest % array.shape[d];
    std::memcpy(out + i * bytes, array.data.data() + source * bytes, bytes);
  }
  for (int64_t i = 0; array.big_endian && i < count; ++i)
    std::reverse(out + i * bytes, out + (i + 1) * bytes);
}

void ConvertElements(ScalarType from, const char* in, ScalarType to, char* out, int64_t count) {
  std::array<double, 1024> block{};
  for (int64_t first = 0; first < count; first += std::ssize(block)) {
    const std::span<double> values(block.data(), std::min(std::ssize(block), count - first));
    Decode(from, in + first * Bytes(from), values);
    Encode(to, values, out + first * Bytes(to));
  }
}

}  // namespace

void ReadNpy(const std::string& path, const Tensor& tensor, char* elements, bool any_shape) {
  const auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!file) Fail("cannot read {}: {}", path, file.getError().message());
  const Array array = ParseFile(path, (*file)->getBuffer());

  const bool brain = tensor.type == ScalarType::kBF16;
  const bool raw_bits = brain && (array.code == "V2" || array.code == "u2");
  if (!raw_bits && array.code != CodeOf(tensor.type)) {
    Fail("{} holds {}, but '{}' is {}; convert it with astype(numpy.{})", path, DescribeCode(array.code),
         tensor.name, Name(tensor.type), Traits(tensor.type).numpy_name);
  }
  const bool one_element = tensor.shape.empty() && array.shape == std::vector<int64_t>{1};
  const bool flattens = any_shape && Tensor{.shape = array.shape}.Elements() == tensor.Elements() &&
                        std::ranges::count(array.shape, -1) == 0;
  if (array.shape != tensor.shape && !one_element && !flattens) {
    Fail("{} has shape [{}], but '{}' is {}", path, fmt::join(array.shape, ", "), tensor.name,
         tensor.TypeText());
  }
  const int64_t count = tensor.Elements();
  const int64_t bytes = brain && !raw_bits ? 4 : Bytes(tensor.type);
  if (std::ssize(array.data) < count * bytes)
    Fail("{} is cut short: it has {} of {} bytes of data", path, array.data.size(), count * bytes);
  if (bytes == Bytes(tensor.type)) return CopyRowMajor(array, count, bytes, elements);
  std::vector<float> singles(count);
  CopyRowMajor(array, count, bytes, reinterpret_cast<char*>(singles.data()));
  for (const float value : singles) {
    if (std::isfinite(value) && std::abs(value) > Traits(tensor.type).highest &&
        std::isinf(RoundTo(tensor.type, value)))
      Fail("{} holds {}, which does not fit '{}', of type {}", path, value, tensor.name, Name(tensor.type));
  }
  ConvertElements(ScalarType::kF32, reinterpret_cast<const char*>(singles.data()), tensor.type, elements,
                  count);
}

void WriteNpy(const std::string& path, const Tensor& tensor, const char* elements) {
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   Bytes(tensor.type) == 1 ? '|' : '<', CodeOf(tensor.type),
                                   fmt::join(tensor.shape, ", "), tensor.shape.size() == 1 ? "," : "");
  constexpr int64_t kPrefixBytes = 10;
  header.resize(RoundUp(kPrefixBytes + std::ssize(header) + 1, 64) - kPrefixBytes - 1, ' ');
  header += '\n';
  std::string_view data(elements, tensor.SizeBytes());
  std::vector<char> singles;
  if (tensor.type == ScalarType::kBF16) {
    singles.resize(2 * data.size());
    ConvertElements(tensor.type, elements, ScalarType::kF32, singles.data(), tensor.Elements());
    data = {singles.data(), singles.size()};
  }

  WriteFile(path, [&](const Sink& sink) {
    sink(kMagic);
    sink(std::string{'\1', '\0', static_cast<char>(header.size() & 0xFF),
                     static_cast<char>(header.size() >> 8)});
    sink(header);
    sink(data);
  });
}

}  // namespace hone
