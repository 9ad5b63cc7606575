// Keeps integers that outgrow i32 from wrapping, where sizes and types show that they may: N * N, i * j, or
// a long sum of bytes.
//
// Sums and products on 32 bits still give such a value's low bits, which is all that a mask or an i32 tensor
// takes. Wherever more counts (a conversion, a comparison, a division) it is computed in f64 instead.
#pragma once

#include <map>

#include "search_spaces/language/integer_ranges.h"

namespace hone {

class WideIntegers {
 public:
  // It adds to `program` an f64 twin of each temporary whose whole value is needed.
  explicit WideIntegers(Program& program) : program_(program), ranges_(program.tensors) {}

  IntegerRanges& ranges() { return ranges_; }

  // The value for a statement that stores into an output of this type. Throws Error if it cannot be exact.
  Expr ForOutput(const Definition& written, ScalarType type);
  // The same for a temporary, which is then named to Remember.
  Expr ForTemporary(const Definition& written);
  void Remember(int temporary, const Definition& written);

 private:
  class Statement;

  int WideTwin(int temporary);

  Program& program_;
  IntegerRanges ranges_;
  std::map<int, Definition> written_;  // of each temporary
  std::map<int, int> twins_;
};

}  // namespace hone
