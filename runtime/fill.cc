#include "runtime/fill.h"

#include <tbb/parallel_for.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>

#include "results/hdf5.h"
#include "results/npy.h"
#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

using python::Value;
using Kind = Fill::Kind;

// Each block has its own random numbers, so the data does not depend on the threads.
constexpr int64_t kBlockElements = 1 << 14;

void Store(ScalarType type, const Value& value, char* element) {
  // An integer wraps, as in C. It is copied, since a double does not hold every integer of 64 bits.
  if (const auto* whole = value.As<int64_t>();
      whole != nullptr && !IsFloat(type) && type != ScalarType::kBool) {
    std::memcpy(element, whole, Bytes(type));
    return;
  }
  const double number = IsFloat(type) ? ToFloat(value) : std::trunc(ToFloat(value));
  const bool fits = IsFloat(type) ? !std::isfinite(number) || std::isfinite(RoundTo(type, number))
                                  : type == ScalarType::kBool || RoundTo(type, number) == number;
  if (!fits) Fail("{} does not fit in {}", ToFloat(value), Traits(type).numpy_name);
  Encode(type, {&number, 1}, element);
}

void ReadData(const Tensor& tensor, const std::string& path, char* elements) {
  if (path.ends_with(".npy")) return ReadNpy(path, tensor, elements, /*any_shape=*/true);
  std::error_code error;
  const uintmax_t bytes = std::filesystem::file_size(path, error);
  if (error) Fail("cannot read {}: {}", path, error.message());
  if (std::cmp_not_equal(bytes, tensor.SizeBytes()))
    Fail("{} has {} bytes, but {} takes {}", path, bytes, tensor.TypeText(), tensor.SizeBytes());
  if (!std::ifstream(path, std::ios::binary).read(elements, tensor.SizeBytes())) Fail("cannot read {}", path);
}

void FillBlock(ScalarType type, const Fill& fill, std::mt19937_64& random, int64_t first, int64_t count,
               char* elements) {
  if (fill.kind == Kind::kConstant || fill.kind == Kind::kGenerator) {
    for (int64_t i = 0; i < count; ++i) {
      const Value index = first + i;
      Store(type, fill.kind == Kind::kConstant ? fill.value : fill.generator.Evaluate({&index, 1}),
            elements + i * Bytes(type));
    }
    return;
  }
  const double bound = ToFloat(fill.value);
  // Rounding to the type must not reach the bound.
  const int bits = IsFloat(type) ? Traits(type).precision : 53;
  const double unit = std::ldexp(bound, -bits);
  std::normal_distribution<double> normal;
  std::vector<double> values(count);
  for (double& value : values) {
    value = fill.kind == Kind::kNormal ? normal(random) : static_cast<double>(random() >> (64 - bits)) * unit;
    if (!IsFloat(type)) value = std::floor(value);
  }
  Encode(type, values, elements);
}

}  // namespace

AlignedBuffer MakeFilled(const Tensor& tensor, const Fill& fill, uint64_t seed) try {
  AlignedBuffer buffer(tensor.SizeBytes());
  if (fill.kind == Kind::kFile) {
    fill.dataset.empty() ? ReadData(tensor, fill.path, buffer.data())
                         : ReadHdf5(fill.path, fill.dataset, tensor, buffer.data());
    return buffer;
  }
  tbb::parallel_for(int64_t{0}, CeilDiv(tensor.Elements(), kBlockElements), [&](int64_t block) {
    const uint64_t own = fill.seed.value_or(seed);
    std::seed_seq seeds = {own, own >> 32, static_cast<uint64_t>(block)};
    std::mt19937_64 random(seeds);
    const int64_t first = block * kBlockElements;
    FillBlock(tensor.type, fill, random, first, std::min(kBlockElements, tensor.Elements() - first),
              buffer.data() + first * Bytes(tensor.type));
  });
  return buffer;
} catch (const Error& error) {
  Fail("the data of '{}': {}", tensor.name, error.what());
}

}  // namespace hone
