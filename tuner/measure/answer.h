// What an output of a user's own kernel must hold, and how near is near enough.
#pragma once

#include <optional>
#include <span>

#include "runtime/aligned_buffer.h"
#include "search_spaces/problem/problem.h"

namespace hone {

// Inputs are changed by this share to see how much an output depends on them.
inline constexpr double kNudge = 0x1p-7;

class Answer {
 public:
  // `tensor` is one of the program's. Both must outlive it.
  Answer(const Program& program, const Tensor& tensor, const Expectation& expectation,
         AlignedBuffer expected);

  const char* expected() const { return expected_.data(); }

  // How many more results of nudged inputs it would learn from. A sum whose terms cancel is less exact than
  // its size says.
  int NudgesWanted() const;
  void Observe(const char* nudged);

  // Describes the first element that is wrong.
  std::optional<std::string> FindMismatch(const char* elements) const;

 private:
  const Tensor& tensor_;
  Expectation expectation_;
  AlignedBuffer expected_;
  double relative_ = 0;  // of the greater of an element and `scale_`
  double scale_ = 0;
  std::vector<double> changes_;
  int nudges_ = 0;
};

}  // namespace hone
