#include "tuner/measure/answer.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "tuner/measure/statistics.h"

namespace hone {
namespace {

using Method = Expectation::Method;

constexpr int64_t kBlockElements = 1024;
constexpr int64_t kMostSampled = 4096;
// Fewer elements say too little in one run of how they vary.
constexpr int64_t kFewElements = 16;
constexpr int kNudgesForFew = 5;
// The rounding errors of a sum of n terms grow as the root of n, and n is taken to be the longest argument.
// These leave about six standard deviations.
constexpr double kErrorsPerRoot = 1.25;
constexpr double kCancellationMargin = 8;
constexpr double kLeastRoundings = 256;
constexpr double kLeastRelative = 1e-12;
// Narrow floats are summed in single precision, and rounded once.
constexpr double kNarrowRoundings = 4;

double At(const Tensor& tensor, const char* elements, int64_t i) {
  double value = 0;
  Decode(tensor.type, elements + i * Bytes(tensor.type), {&value, 1});
  return value;
}

// Appends the sizes of evenly spread values, other than zeros and those that are not finite.
void Sample(int64_t count, const std::function<double(int64_t)>& value, std::vector<double>& sizes) {
  for (int64_t i = 0; i < count; i += count / kMostSampled | 1) {
    if (const double size = std::abs(value(i)); std::isfinite(size) && size > 0) sizes.push_back(size);
  }
}

double RelativeTolerance(const Program& program, const Tensor& output) {
  int precision = Traits(ComputeType(output.type)).precision;
  int64_t longest = 1;
  for (const Tensor& tensor : program.tensors) {
    if (IsFloat(tensor.type) && !tensor.IsScalar())
      precision = std::min(precision, Traits(ComputeType(tensor.type)).precision);
    longest = std::max(longest, tensor.Elements());
  }
  const double roundings =
      std::max(kLeastRoundings, kErrorsPerRoot * std::sqrt(static_cast<double>(longest)));
  return std::max({std::ldexp(roundings, -precision),
                   std::ldexp(kNarrowRoundings, -Traits(output.type).precision), kLeastRelative});
}

}  // namespace

Answer::Answer(const Program& program, const Tensor& tensor, const Expectation& expectation,
               AlignedBuffer expected)
    : tensor_(tensor), expectation_(expectation), expected_(std::move(expected)) {
  if (!IsFloat(tensor.type)) return;
  relative_ = RelativeTolerance(program, tensor);
  std::vector<double> sizes;
  Sample(tensor.Elements(), [&](int64_t i) { return At(tensor, expected_.data(), i); }, sizes);
  if (!sizes.empty()) scale_ = Median(std::move(sizes));
  const auto is_nan = [&](int64_t i) { return std::isnan(At(tensor, expected_.data(), i)); };
  int64_t checkable = 0;
  for (int64_t i = 0; i < tensor.Elements() && checkable <= tensor.Elements() / 100; ++i)
    checkable += is_nan(i) ? 0 : 1;
  if (checkable <= tensor.Elements() / 100 && tensor.Elements() > 0)
    Fail(
        "candidates cannot be checked: the reference of '{}' is almost all NaN; give the inputs other values",
        tensor.name);
}

int Answer::NudgesWanted() const {
  if (!IsFloat(tensor_.type) || expectation_.threshold || expectation_.reference) return 0;
  return (tensor_.Elements() < kFewElements ? kNudgesForFew : 1) - nudges_;
}

void Answer::Observe(const char* nudged) {
  ++nudges_;
  Sample(
      tensor_.Elements(), [&](int64_t i) { return At(tensor_, nudged, i) - At(tensor_, expected(), i); },
      changes_);
  // A narrow output's tolerance is for its last rounding, which does not grow with what cancelled.
  const double margin = Bytes(tensor_.type) == 2 ? 1 : kCancellationMargin;
  if (NudgesWanted() == 0 && !changes_.empty())
    scale_ = std::max(scale_, margin * Median(std::move(changes_)) / kNudge);
}

std::optional<std::string> Answer::FindMismatch(const char* elements) const {
  const int64_t bytes = Bytes(tensor_.type);
  const bool summed = expectation_.threshold && expectation_.method == Method::kSum;
  std::array<double, kBlockElements> wanted{};
  std::array<double, kBlockElements> found{};
  double total = 0;
  for (int64_t first = 0; first < tensor_.Elements(); first += kBlockElements) {
    const int64_t count = std::min(kBlockElements, tensor_.Elements() - first);
    const auto same = [&](int64_t from, int64_t length) {
      return std::memcmp(elements + from * bytes, expected() + from * bytes, length * bytes) == 0;
    };
    if (same(first, count)) continue;
    Decode(tensor_.type, expected() + first * bytes, std::span(wanted).first(count));
    Decode(tensor_.type, elements + first * bytes, std::span(found).first(count));
    for (int64_t i = 0; i < count; ++i) {
      const double size = std::abs(wanted[i]);
      const double allowed =
          expectation_.threshold
              ? *expectation_.threshold * (expectation_.method == Method::kRelative ? size : 1)
              : relative_ * std::max(size, scale_);
      double error = std::abs(found[i] - wanted[i]);
      if (!std::isfinite(size))
        error = found[i] == wanted[i] || (std::isnan(size) && std::isnan(found[i])) ? 0 : NAN;
      // Doubles can hide a small difference between integers of 64 bits.
      if (error == 0 && !IsFloat(tensor_.type) && !same(first + i, 1)) error = 1;
      total += error;
      if (error == 0 || (summed ? total : error) <= allowed) continue;
      return fmt::format("{}[{}]: expected {:.9g} within {:.2g}{}, found {:.9g}", tensor_.name, first + i,
                         wanted[i], allowed, summed ? " for all elements together" : "", found[i]);
    }
  }
  return std::nullopt;
}

}  // namespace hone
