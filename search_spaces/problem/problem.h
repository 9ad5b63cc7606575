// A user's own kernel, with its parameters and its arguments: what a T1 file describes.
#pragma once

#include <array>
#include <optional>

#include "search_spaces/language/source.h"
#include "search_spaces/problem/compiler_options.h"
#include "search_spaces/program.h"

namespace hone {

enum class Language : uint8_t { kC, kCxx, kCuda, kLlvm, kMlir };

// What a buffer holds before a run.
struct Fill {
  enum class Kind : uint8_t { kConstant, kUniform, kNormal, kGenerator, kFile };

  Kind kind = Kind::kConstant;
  python::Value value = int64_t{0};  // the constant, or the bound that uniform values stay below
  python::Formula generator;         // of the element's index
  std::string path;
  std::string dataset;  // if the file is HDF5
  std::optional<uint64_t> seed;
};

// How an output is judged.
struct Expectation {
  enum class Method : uint8_t { kEach, kSum, kRelative };

  std::optional<Fill> reference;  // else it is the default configuration's result
  Method method = Method::kEach;
  std::optional<double> threshold;  // else it follows from the types and the sizes
};

struct ProblemArgument {
  Tensor tensor;       // a const one is also copied to the kernel's variable of its name
  bool passed = true;  // whether the kernel has a parameter for it; if not, a result is what it returns
  Fill fill;
  std::optional<Expectation> expectation;
};

struct LaunchFormulas {
  std::array<python::Formula, 3> blocks;
  std::array<python::Formula, 3> threads;
  python::Formula shared_bytes;
};

struct Problem {
  Parameters parameters;
  Language language = Language::kC;
  std::string kernel;
  std::vector<Source> files;  // the kernel's, then those that its compiler may read; by absolute path
  CompilerOptions options;
  std::string folder;  // that paths in the options start from
  std::optional<LaunchFormulas> launch;
  std::vector<ProblemArgument> arguments;
  bool for_kernel_tuner = false;  // its kernels expect some more macros
  bool via_spirv = false;

  std::string source_hash;  // of `files`
  std::string identity;     // all the rest that its results depend on, with no path

  // The file's own budget; 0 for none.
  double budget_seconds = 0;
  int64_t budget_trials = 0;

  // Whether any of the files has the word in it.
  bool Mentions(std::string_view word) const;
};

bool HasCxxExtension(const std::filesystem::path& file);

// Its arguments, as an opaque program's tensors.
Program ProgramOf(const Problem& problem);

}  // namespace hone
