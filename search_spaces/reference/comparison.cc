#include "search_spaces/reference/comparison.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

bool Admits(Bounded expected, double actual) {
  return std::abs(actual - expected.value) <= expected.error || actual == expected.value ||
         expected.Unknown() || (std::isnan(actual) && std::isnan(expected.value));
}

std::string Describe(const Tensor& tensor, int64_t index, Bounded expected, double actual) {
  std::vector<int64_t> subscripts(tensor.shape.size());
  for (int64_t d = Count(subscripts) - 1, rest = index; d >= 0; rest /= tensor.shape[d--]) {
    subscripts[d] = rest % tensor.shape[d];
  }
  return fmt::format("{}[{}] (index {}): expected {:.9g} +- {:.2g}, actual {:.9g}", tensor.name,
                     fmt::join(subscripts, ", "), index, expected.value, expected.error, actual);
}

}  // namespace

std::optional<std::string> FindMismatch(const Tensor& tensor, const TensorValues& expected,
                                        const void* elements) {
  std::array<double, 1024> block{};
  const int64_t count = tensor.Elements();
  for (int64_t first = 0; first < count; first += std::ssize(block)) {
    const std::span<double> actual(block.data(), std::min(std::ssize(block), count - first));
    Decode(tensor.type, static_cast<const char*>(elements) + first * Bytes(tensor.type), actual);
    for (int64_t i = 0; i < std::ssize(actual); ++i) {
      if (!Admits(expected[first + i], actual[i]))
        return Describe(tensor, first + i, expected[first + i], actual[i]);
    }
  }
  return std::nullopt;
}

double CheckableShare(const TensorValues& expected) {
  if (expected.values.empty()) return 1;
  double sum = 0;
  double finite = 0;
  for (size_t i = 0; i < expected.values.size(); ++i) {
    if (!std::isfinite(expected[i].High())) continue;
    sum += std::abs(expected.values[i]);
    ++finite;
  }
  const double typical = sum / std::max(finite, 1.0);
  double checkable = 0;
  for (size_t i = 0; i < expected.values.size(); ++i) {
    const Bounded element = expected[i];
    if (std::isfinite(element.High()) && element.error <= 0.1 * std::max(std::abs(element.value), typical))
      ++checkable;
  }
  return checkable / static_cast<double>(expected.values.size());
}

}  // namespace hone
