// Python's arrays, as kernels take them.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace hone::python {

namespace nb = nanobind;

// An element type, with DLPack's numbers.
struct Type {
  const char* name;
  uint8_t code;
  uint8_t bytes;
};
// Throws for a name that hone_describe does not give.
const Type& TypeNamed(std::string_view name);

// One argument, as hone_describe gives it.
struct Parameter {
  std::string name;
  const Type* type = nullptr;
  std::vector<int64_t> shape;
  int64_t bytes = 0;
  bool read = false;
  bool written = false;
  bool scalar = false;
};

// An object's memory, with no copy. It holds on to it.
struct Array {
  char* data = nullptr;
  const Type* type = nullptr;  // null for one that no kernel takes
  std::span<const int64_t> shape;
  bool dense = true;
  bool writable = true;
  bool on_cuda = false;
  bool is_number = false;  // a Python number, which has no memory until it is stored
  uint64_t number = 0;
  nb::object owner;
};

// `stream` is the CUDA stream that will use it. Throws TypeError, with `name`, for what is no array.
void View(nb::handle object, void* stream, const char* name, Array& array);
void StoreNumber(nb::handle object, const Type& type, Array& array);

// The current stream of the library that the object is from; null if it has none.
void* CurrentStream(nb::handle object);

// Memory for an output, in the library and on the device of `like`, and its address.
std::pair<nb::object, void*> Allocate(const Parameter& parameter, nb::handle like, bool on_cuda);
// What the caller gets for it, once it is written.
nb::object Publish(nb::object allocated, nb::handle like);

}  // namespace hone::python
