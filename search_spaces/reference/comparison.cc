#include "search_spaces/reference/comparison.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <atomic>
#include <mutex>

#include "search_spaces/arithmetic.h"
#include "search_spaces/reference/periods.h"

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
  constexpr int64_t kBlock = 1024;
  std::mutex mutex;
  std::optional<std::string> mismatch;
  std::atomic<int64_t> earliest = INT64_MAX;
  ForEachRun(tensor.shape, expected.periods, [&](int64_t in_whole, int64_t in_period, int64_t length) {
    std::array<double, kBlock> block;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    for (int64_t done = 0; done < length && in_whole + done < earliest; done += kBlock) {
      const std::span<double> actual(block.data(), std::min(kBlock, length - done));
      Decode(tensor.type, static_cast<const char*>(elements) + (in_whole + done) * Bytes(tensor.type),
             actual);
      for (int64_t i = 0; i < std::ssize(actual); ++i) {
        if (Admits(expected[in_period + done + i], actual[i])) continue;
        const std::scoped_lock lock(mutex);
        if (in_whole + done + i > earliest) return;
        earliest = in_whole + done + i;
        mismatch = Describe(tensor, earliest, expected[in_period + done + i], actual[i]);
      }
    }
  });
  return mismatch;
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
