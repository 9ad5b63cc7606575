#include "search_spaces/reference/samples.h"

#include <array>
#include <cstring>
#include <random>

#include "search_spaces/arithmetic.h"
#include "search_spaces/reference/comparison.h"
#include "search_spaces/reference/periods.h"

namespace hone {
namespace {

struct Range {
  double low;
  double high;
  double whole_limit;  // integer tensors take values of at most this magnitude, negative only if `low` is
};

// Tried in turn: both signs, positive (log, sqrt), near one (long products), small (exp of long sums),
// above one, and large.
constexpr auto kRanges = std::to_array<Range>(
    {{-1, 1, 255}, {0, 1, 15}, {0.9, 1.1, 3}, {-1.0 / 64, 1.0 / 64, 1}, {1, 4, 7}, {10, 100, 255}});

// The mean is not zero, so a dropped run of terms rarely sums to nothing.
constexpr Range kSmallRange = {-3, 5, 4};

std::vector<double> Draw(const Tensor& tensor, Range range, bool whole, std::mt19937_64& random) {
  if (!IsFloat(tensor.type) && !whole) {
    range = {range.low < 0 ? -range.whole_limit : 1, range.whole_limit + 1, 0};
  }
  range.low = std::max(range.low, Traits(tensor.type).lowest);
  range.high = std::min(range.high, Traits(tensor.type).highest + 1);
  std::vector<double> values(tensor.Elements());
  for (double& value : values) {
    value = range.low + (range.high - range.low) * static_cast<double>(random() >> 11) * 0x1p-53;
    value = whole || !IsFloat(tensor.type) ? std::floor(value) : RoundTo(tensor.type, value);
  }
  return values;
}

// Keeps the first period of the values of a tensor of this shape.
void Crop(std::vector<double>& values, std::span<const int64_t> shape, std::span<const int64_t> periods) {
  size_t inner = 1;
  for (int d = Count(shape) - 1; d >= 0; inner *= periods[d--]) {
    if (periods[d] == shape[d]) continue;
    size_t kept = 0;
    for (size_t first = 0; first < values.size(); first += shape[d] * inner, kept += periods[d] * inner)
      std::memmove(&values[kept], &values[first], periods[d] * inner * sizeof(double));
    values.resize(kept);
  }
}

Sample DrawFrom(const Program& whole, SampleKind kind, Range range, uint64_t seed) {
  const auto [program, periods] = Fold(whole, static_cast<int>(kind));
  std::mt19937_64 random(seed * 3 + static_cast<uint64_t>(kind));
  Sample sample(program.tensors.size());
  for (size_t i = 0; i < sample.size(); ++i) {
    const Tensor& tensor = program.tensors[i];
    if (!tensor.IsGiven()) continue;
    std::vector<double> drawn =
        Draw({.type = tensor.type, .shape = periods[i]}, range, kind == SampleKind::kSmallIntegers, random);
    if (kind == SampleKind::kNonFinite && IsFloat(tensor.type) && drawn.size() >= 8) {
      for (const double special : {NAN, INFINITY, -INFINITY}) drawn[random() % drawn.size()] = special;
    }
    sample[i].values.resize(tensor.Elements());
    ForEachRun(tensor.shape, periods[i], [&](int64_t in_whole, int64_t in_period, int64_t length) {
      std::copy_n(&drawn[in_period], length, &sample[i].values[in_whole]);
    });
  }
  Interpret(program, sample);
  for (const int temporary : program.WithRole(Role::kTemporary)) sample[temporary] = {};
  for (size_t i = 0; i < sample.size(); ++i) {
    for (std::vector<double>* values : {&sample[i].values, &sample[i].errors})
      Crop(*values, program.tensors[i].shape, periods[i]);
    sample[i].periods = periods[i];
  }
  return sample;
}

}  // namespace

std::string_view Describe(SampleKind kind) {
  constexpr std::array<std::string_view, 3> kNames = {"random inputs", "small integers",
                                                      "inputs with NaN and infinity"};
  return kNames[static_cast<size_t>(kind)];
}

void EncodeWhole(const Tensor& tensor, const TensorValues& values, void* elements) {
  const int bytes = Bytes(tensor.type);
  std::vector<char> period(values.values.size() * bytes);
  Encode(tensor.type, values.values, period.data());
  ForEachRun(tensor.shape, values.periods, [&](int64_t in_whole, int64_t in_period, int64_t length) {
    std::memcpy(static_cast<char*>(elements) + in_whole * bytes, &period[in_period * bytes], length * bytes);
  });
}

double CheckableShare(const Program& program, const Sample& sample) {
  double share = 1;
  for (const int output : program.WithRole(Role::kOutput))
    share = std::min(share, CheckableShare(sample[output]));
  return share;
}

Sample DrawSample(const Program& program, SampleKind kind, uint64_t seed) {
  Sample best = DrawFrom(program, kind, kind == SampleKind::kSmallIntegers ? kSmallRange : kRanges[0], seed);
  if (kind != SampleKind::kRandom) return best;
  double best_share = CheckableShare(program, best);
  for (size_t i = 1; i < kRanges.size() && best_share < 0.75; ++i) {
    Sample sample = DrawFrom(program, kind, kRanges[i], seed);
    const double share = CheckableShare(program, sample);
    if (share <= best_share) continue;
    best = std::move(sample);
    best_share = share;
  }
  return best;
}

}  // namespace hone
