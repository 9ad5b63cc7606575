#include "python/native/array.h"

#include <fmt/format.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/vector.h>
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "python/native/gil.h"

namespace hone::python {
namespace {

constexpr int kAlignment = 64;
constexpr int kDlpackCpu = 1;
constexpr int kDlpackCuda = 2;
constexpr int kDlpackPinned = 3;
constexpr int kDlpackManaged = 13;
enum Code : uint8_t { kInt = 0, kUnsigned = 1, kFloat = 2, kBrain = 4, kBool = 6 };

constexpr auto kTypes = std::to_array<Type>({{"f32", kFloat, 4},
                                             {"f64", kFloat, 8},
                                             {"f16", kFloat, 2},
                                             {"bf16", kBrain, 2},
                                             {"i8", kInt, 1},
                                             {"i16", kInt, 2},
                                             {"i32", kInt, 4},
                                             {"i64", kInt, 8},
                                             {"u8", kUnsigned, 1},
                                             {"u16", kUnsigned, 2},
                                             {"u32", kUnsigned, 4},
                                             {"u64", kUnsigned, 8},
                                             {"bool", kBool, 1}});

const Type* FindType(int code, int bytes) {
  const auto* found = std::ranges::find_if(
      kTypes, [&](const Type& type) { return type.code == code && type.bytes == bytes; });
  return found != kTypes.end() ? found : nullptr;
}

// It needs no import of NumPy. Asking an array for DLPack takes longer than a small kernel does, so its
// fields are read.
bool IsNumpy(nb::handle object) {
  for (const PyTypeObject* type = Py_TYPE(object.ptr()); type != nullptr; type = type->tp_base) {
    if (std::strcmp(type->tp_name, "numpy.ndarray") == 0) return true;
  }
  return false;
}

const Type* TypeOfNumpy(const PyArray_Descr& type) {
  if (!PyArray_ISNBO(type.byteorder)) return nullptr;
  if (type.kind == 'V' && std::string_view(type.typeobj->tp_name).ends_with("bfloat16"))
    return FindType(kBrain, 2);
  constexpr std::string_view kCodes = "fdebhilqBHILQ?";
  constexpr auto kPositions = std::to_array({0, 1, 2, 4, 5, 6, 7, 7, 8, 9, 10, 11, 11, 12});
  const size_t found = kCodes.find(type.type);
  return found != std::string_view::npos ? &kTypes[kPositions[found]] : nullptr;
}

// Whether the object's class, or one that it derives from, is of this library.
bool IsFrom(nb::handle object, std::string_view library) {
  if (!object.is_valid() || IsNumpy(object)) return false;
  return std::ranges::any_of(
      nb::cast<std::vector<nb::handle>>(object.type().attr("__mro__")), [&](nb::handle type) {
        return std::string_view(nb::str(type.attr("__module__")).c_str()).starts_with(library);
      });
}

// Every call of Python code goes through these two.
template <typename... Arguments>
nb::object Call(nb::handle function, Arguments&&... arguments) {
  return SleepIfEnded([&] { return function(std::forward<Arguments>(arguments)...); });
}

nb::module_ Import(const char* name) {
  return SleepIfEnded([&] { return nb::module_::import_(name); });
}

void ViewDlpack(nb::handle object, void* stream, const char* name, Array& array) {
  const nb::object method = nb::getattr(object, "__dlpack__", nb::none());
  if (method.is_none())
    throw nb::type_error(
        fmt::format("{} is a {}, not an array", name, Py_TYPE(object.ptr())->tp_name).c_str());
  // The capsule is not consumed, so it lets go of the tensor when it is destroyed.
  array.owner = stream != nullptr ? Call(method, nb::arg("stream") = reinterpret_cast<uintptr_t>(stream))
                                  : Call(method);
  const auto* tensor =
      static_cast<const nb::dlpack::dltensor*>(PyCapsule_GetPointer(array.owner.ptr(), "dltensor"));
  if (tensor == nullptr) throw nb::python_error();
  const int device = tensor->device.device_type;
  array.on_cuda = device == kDlpackCuda || device == kDlpackManaged;
  if (!array.on_cuda && device != kDlpackCpu && device != kDlpackPinned)
    throw nb::type_error(fmt::format("{} is on neither the CPU nor a CUDA device", name).c_str());
  array.data = static_cast<char*>(tensor->data) + tensor->byte_offset;
  array.type = tensor->dtype.lanes == 1 ? FindType(tensor->dtype.code, tensor->dtype.bits / 8) : nullptr;
  array.shape = {tensor->shape, static_cast<size_t>(tensor->ndim)};
  array.writable = std::strstr(Py_TYPE(object.ptr())->tp_name, "ArrayImpl") == nullptr;  // JAX's never change
  int64_t stride = 1;
  for (int axis = tensor->ndim - 1; tensor->strides != nullptr && axis >= 0; stride *= tensor->shape[axis--])
    array.dense &= tensor->shape[axis] == 1 || tensor->strides[axis] == stride;
  array.dense |= stride == 0;
}

std::string DtypeName(const Type& type) {
  constexpr auto kKinds = std::to_array<std::string_view>({"int", "uint", "float", "", "bfloat"});
  return type.code == kBool ? "bool" : fmt::format("{}{}", kKinds[type.code], 8 * type.bytes);
}

// Over `data`, or with none over memory of its own.
nb::object NewNumpy(const Type& type, std::span<const int64_t> shape, void* data) {
  static std::array<nb::handle, kTypes.size()> dtypes;
  nb::handle& dtype = dtypes[&type - kTypes.data()];
  if (!dtype.is_valid()) {
    if (SleepIfEnded(PyArray_ImportNumPyAPI) < 0) throw nb::python_error();
    if (type.code == kBrain) Import("ml_dtypes");
    dtype = Call(Import("numpy").attr("dtype"), DtypeName(type).c_str()).release();
  }
  PyObject* array = PyArray_NewFromDescr(
      &PyArray_Type, reinterpret_cast<PyArray_Descr*>(dtype.inc_ref().ptr()), static_cast<int>(shape.size()),
      shape.data(), nullptr, data, data != nullptr ? NPY_ARRAY_CARRAY : 0, nullptr);
  if (array == nullptr) throw nb::python_error();
  return nb::steal(array);
}

}  // namespace

const Type& TypeNamed(std::string_view name) {
  return kTypes.at(std::ranges::find_if(kTypes, [&](const Type& type) { return name == type.name; }) -
                   kTypes.begin());
}

void View(nb::handle object, void* stream, const char* name, Array& array) {
  if (IsNumpy(object)) {
    auto* numpy = reinterpret_cast<PyArrayObject*>(object.ptr());
    array = {PyArray_BYTES(numpy),
             TypeOfNumpy(*PyArray_DESCR(numpy)),
             {PyArray_DIMS(numpy), static_cast<size_t>(PyArray_NDIM(numpy))},
             PyArray_IS_C_CONTIGUOUS(numpy) != 0,
             PyArray_ISWRITEABLE(numpy) != 0};
  } else if (PyFloat_Check(object.ptr()) || PyLong_Check(object.ptr()) ||
             std::string_view(Py_TYPE(object.ptr())->tp_name).starts_with("numpy.")) {
    array = {.writable = false, .is_number = true};
  } else {
    array = {};
    ViewDlpack(object, stream, name, array);
  }
}

void StoreNumber(nb::handle object, const Type& type, Array& array) {
  array.data = reinterpret_cast<char*>(&array.number);
  array.type = &type;
  if (type.code == kFloat || type.code == kBrain) {
    const double value = PyFloat_AsDouble(object.ptr());
    const auto store = [&](auto narrowed) { std::memcpy(array.data, &narrowed, sizeof narrowed); };
    const auto bits = std::bit_cast<uint32_t>(static_cast<float>(value));
    if (type.bytes == 8) store(value);
    if (type.bytes == 4) store(bits);
    if (type.bytes == 2)
      type.code == kFloat ? store(static_cast<_Float16>(value))
                          : store((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
  } else {
    const int64_t value = PyLong_AsLongLong(object.ptr());
    const int unused = 64 - 8 * type.bytes;
    array.number = value;
    const bool fits = type.code == kInt ? value << unused >> unused == value
                                        : value >= 0 && array.number << unused >> unused == array.number;
    if (!fits) array.type = nullptr;
  }
  if (PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    array.type = nullptr;
  }
}

void* CurrentStream(nb::handle object) {
  nb::object handle;
  if (IsFrom(object, "torch") && nb::cast<bool>(object.attr("is_cuda")))
    handle = Call(Import("torch.cuda").attr("current_stream"), object.attr("device")).attr("cuda_stream");
  if (IsFrom(object, "cupy")) handle = Call(Import("cupy.cuda").attr("get_current_stream")).attr("ptr");
  return handle.is_valid() ? PyLong_AsVoidPtr(handle.ptr()) : nullptr;
}

std::pair<nb::object, void*> Allocate(const Parameter& parameter, nb::handle like, bool on_cuda) {
  if (IsFrom(like, "torch")) {
    const nb::module_ torch = Import("torch");
    const nb::object tensor = Call(like.attr("new_empty"), nb::cast(parameter.shape),
                                   nb::arg("dtype") = torch.attr(DtypeName(*parameter.type).c_str()));
    return {tensor, PyLong_AsVoidPtr(Call(tensor.attr("data_ptr")).ptr())};
  }
  if (on_cuda)
    throw nb::type_error(
        fmt::format("pass the output '{}': on CUDA, only PyTorch's are made for you", parameter.name)
            .c_str());
  // NumPy aligns to only 16 bytes, on which kernels are slower.
  const int64_t bytes = parameter.bytes + kAlignment;
  nb::object memory = NewNumpy(*FindType(kUnsigned, 1), {&bytes, 1}, nullptr);
  char* data = PyArray_BYTES(reinterpret_cast<PyArrayObject*>(memory.ptr()));
  data += -reinterpret_cast<uintptr_t>(data) % kAlignment;
  nb::object array = NewNumpy(*parameter.type, parameter.shape, data);
  if (PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array.ptr()), memory.release().ptr()) < 0)
    throw nb::python_error();
  return {std::move(array), data};
}

nb::object Publish(nb::object allocated, nb::handle like) {
  // JAX takes aligned host memory as it is.
  return IsFrom(like, "jax") ? Call(Import("jax").attr("device_put"), allocated) : std::move(allocated);
}

}  // namespace hone::python
