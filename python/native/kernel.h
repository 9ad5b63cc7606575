#pragma once

#include <deque>

#include "hone/hone.hpp"
#include "python/native/array.h"

namespace hone::python {

using SharedLibrary = std::shared_ptr<hone_library>;

// These throw Failure.
std::string Lookup(hone_library* library, const std::string& workload, const std::string& target);
// Empty if there are no arguments and sizes are still open.
std::string Infer(hone_library* library, const std::string& workload, std::span<const Array> constants,
                  std::span<const Array> arguments);

std::vector<Array> ViewAll(const nb::tuple& objects, const char* what);

// A workload, compiled for each set of sizes that it is called with. The GIL guards it.
class Kernel {
 public:
  // It copies the constants, and has the library keep the source.
  Kernel(SharedLibrary library, std::string workload, std::string target, const nb::tuple& constants);
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;

  // The inputs, then the outputs. If those are left out they are made, and returned.
  nb::object Call(std::span<PyObject* const> objects);
  // hone_describe's text for each set of sizes so far.
  std::vector<std::string> Descriptions() const;

 private:
  struct Form {
    std::string workload;
    std::vector<Parameter> parameters;
    size_t inputs = 0;  // how many come before the outputs that can be made
    bool any_shape = false;
    CompiledKernel kernel{nullptr};
  };
  struct Constant {
    std::vector<int64_t> shape;
    std::vector<uint64_t> memory;
  };

  // Checks the arrays, unless there are none, before it compiles.
  const Form& Compile(const std::string& workload, std::span<PyObject* const> objects,
                      std::span<Array> arrays);
  const Form& FormFor(std::span<PyObject* const> objects, std::span<Array> arrays);
  void Check(const Form& form, std::span<PyObject* const> objects, std::span<Array> arrays) const;

  SharedLibrary library_;
  std::string workload_;
  std::string target_;
  bool on_cuda_;
  std::vector<Array> constants_;
  std::deque<Constant> copies_;  // what `constants_` points to while sizes are open
  bool fixed_ = false;
  std::deque<Form> forms_;
};

}  // namespace hone::python
