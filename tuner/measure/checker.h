// Compares a kernel's whole output with the interpreter's.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "runtime/kernel_compiler.h"
#include "search_spaces/reference/samples.h"
#include "tuner/measure/guarded_buffer.h"
#include "tuner/measure/reference_cache.h"

namespace hone {

// Inputs are read-only, outputs and the workspace start out poisoned, and every buffer is flush against
// a guard: its high end on random inputs, its low end on small integers. So a stray access crashes the
// process while the kernel that made it is running.
class Checker {
 public:
  // `program` and any `references` must outlive it. Throws Error if no inputs give outputs on which a check
  // could fail.
  Checker(const Program& program, uint64_t seed, const ReferenceCache* references = nullptr);

  // Interprets the sample now, not on first use.
  void Prepare(SampleKind kind);

  // One run's tensors, in host memory.
  struct Call {
    std::vector<const void*> const_inputs;
    std::vector<void*> arguments;
    const Sample& expected;
    GuardedBuffer::End end;
    uint8_t poison;  // what fills the outputs
    bool again;      // a second run, over what the first left behind
  };
  // Runs the kernel on poisoned outputs, and describes anything wrong, in them or elsewhere.
  using Runner = std::function<std::optional<std::string>(const Call&)>;

  // Describes the first wrong element, of one run or with `twice` of two.
  std::optional<std::string> Check(const Runner& run, SampleKind kind, bool twice = false);
  // On the samples that every candidate gets, and `deeply` on those for finalists. `starting` is called
  // before each run.
  std::optional<std::string> CheckAll(
      const Runner& run, bool deeply, const std::function<void()>& starting = [] {});

  // Poisons and compares the outputs of `run`, which only writes them.
  Runner OnHost(Runner run);
  // For a CPU kernel, with its constants and workspace guarded too. It refers to `kernel`.
  Runner OnCpu(const LoadedKernel& kernel);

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
  const ReferenceCache* references_;
  std::map<SampleKind, Case> cases_;
  std::map<int, GuardedBuffer> outputs_;
  GuardedBuffer constants_{0};
  GuardedBuffer workspace_{0};
};

// About the most memory that checking and timing the program take.
double TuningBytes(const Program& program);

}  // namespace hone
