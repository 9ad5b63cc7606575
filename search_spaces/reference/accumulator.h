// Reductions with error bounds, for a row of results at a time.
#pragma once

#include <array>
#include <cstdint>

#include "search_spaces/reference/plan.h"

namespace hone {

inline constexpr int kRowLength = 256;

// Consecutive values along one axis. They stay owned by whoever made the row.
struct Row {
  const double* values = nullptr;
  const double* errors = nullptr;  // null where the values are exact
  bool uniform = false;            // one value stands for the whole row

  Bounded operator[](int i) const {
    const int at = uniform ? 0 : i;
    return {values[at], errors != nullptr ? errors[at] : 0};
  }
};

// `length` running results of the reduction `plan`.
class Accumulator {
 public:
  Accumulator(const Plan& plan, int length);

  // Each combines element i into result i, for i below `length`.
  void Add(const Row& terms, int length);
  // For a float sum of products: as Add of a * b, several times faster.
  void AddProducts(const Row& a, const Row& b, int length);

  // As AddProducts of scales[k * scale_step], uniform, with the exact row at rows + k * row_step, for
  // each k below `count`. It is the whole inner loop of most contractions.
  void AddScaledRows(const Row& scales, int64_t scale_step, const double* rows, int64_t row_step,
                     int64_t count);

  // Combines all results into result 0.
  void Collapse();

  // Result i, once each has `terms` terms. `texture` is that of the terms.
  Bounded Result(int i, double terms, Texture texture) const;

 private:
  void Combine(int i, Bounded term, double magnitude);

  const Plan& plan_;
  Rounding rounding_;
  bool float_sum_;
  int length_;
  std::array<double, kRowLength> values_;
  std::array<double, kRowLength> errors_;
  std::array<double, kRowLength> magnitudes_;  // of a float sum: the sum of its terms' absolute values
};

}  // namespace hone
