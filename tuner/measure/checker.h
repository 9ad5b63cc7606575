// Compares a kernel's whole output with the interpreter's.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "runtime/kernel_compiler.h"
#include "search_spaces/reference/samples.h"
#include "tuner/measure/guarded_buffer.h"

namespace hone {

// Inputs are read-only, outputs and the workspace start out poisoned, and every buffer is flush against
// a guard: its high end on random inputs, its low end on small integers. So a stray access crashes the
// process while the kernel that made it is running.
class Checker {
 public:
  // `program` must outlive it. Throws Error if no inputs give outputs on which a check could fail.
  Checker(const Program& program, uint64_t seed);

  // Interprets the sample now, not on first use.
  void Prepare(SampleKind kind);

  // Describes the first wrong element. With `twice`, the kernel then runs again over what it left behind.
  std::optional<std::string> Check(
      const LoadedKernel& kernel, SampleKind kind, bool twice = false,
      const std::function<void()>& starting = [] {});

  // The elements of an input in the random sample.
  const char* RandomInput(int tensor) const {
    return cases_.at(SampleKind::kRandom).inputs.at(tensor).elements;
  }

 private:
  struct Input {
    GuardedBuffer buffer;
    char* elements = nullptr;
  };
  struct Case {
    GuardedBuffer::End end;
    std::map<int, Input> inputs;
    Sample expected;
  };

  const Program& program_;
  uint64_t seed_;
  std::map<SampleKind, Case> cases_;
  std::map<int, GuardedBuffer> outputs_;
  GuardedBuffer constants_{0};
  GuardedBuffer workspace_{0};
};

// About the most memory that checking and timing the program take.
double TuningBytes(const Program& program);

}  // namespace hone
