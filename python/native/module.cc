// hone._native: the production API, for Python.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/native/kernel.h"

namespace hone::python {
namespace {

SharedLibrary Open(const std::vector<std::string>& databases) {
  hone_library* opened = nullptr;
  Failure::Check(hone_open(nullptr, &opened));
  SharedLibrary library(opened, hone_close);
  for (const std::string& path : databases) Failure::Check(hone_add_base(opened, path.c_str()));
  return library;
}

PyObject* error_class = nullptr;

// As the type's own slot it is quicker than a bound __call__.
PyObject* CallKernel(PyObject* self, PyObject* objects, PyObject* keywords) noexcept {
  try {
    if (!nb::inst_ready(self) || (keywords != nullptr && PyDict_Size(keywords) > 0))
      throw nb::type_error("a kernel comes from hone.compile, and takes its arguments by position");
    return nb::inst_ptr<Kernel>(self)
        ->Call({PySequence_Fast_ITEMS(objects), static_cast<size_t>(PyTuple_GET_SIZE(objects))})
        .release()
        .ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const nb::builtin_exception& error) {
    PyErr_SetString(error.type() == nb::exception_type::type_error ? PyExc_TypeError : PyExc_ValueError,
                    error.what());
  } catch (const std::exception& error) {
    PyErr_SetString(error_class, error.what());
  }
  return nullptr;
}

void Define(nb::module_& module) {
  error_class = nb::exception<Failure>(module, "Error", PyExc_RuntimeError).release().ptr();
  static const auto slots =
      std::to_array<PyType_Slot>({{Py_tp_call, reinterpret_cast<void*>(CallKernel)}, {0, nullptr}});
  nb::class_<Kernel>(module, "Kernel", nb::type_slots(slots.data()))
      .def("__init__",
           [](Kernel* self, const std::string& workload, const std::string& target,
              const std::vector<std::string>& databases, const nb::tuple& constants) {
             new (self) Kernel(Open(databases), workload, target, constants);
           })

      .def("_descriptions", &Kernel::Descriptions);
  module.def("lookup", [](const std::string& workload, const std::string& target,
                          const std::vector<std::string>& databases) {
    return Lookup(Open(databases).get(), workload, target);
  });
  module.def("infer",
             [](const std::string& workload, const nb::tuple& constants, const nb::tuple& arguments) {
               return Infer(Open({}).get(), workload, ViewAll(constants, "a constant"),
                            ViewAll(arguments, "an argument"));
             });
  module.def("allowed_cpus", [] {
    const int* cpus = nullptr;
    size_t count = 0;
    Failure::Check(hone_allowed_cpus(&cpus, &count));
    return std::vector(cpus, cpus + count);
  });
  module.def("link", [](const std::string& library) { Failure::Check(hone_link(library.c_str())); });
}

}  // namespace
}  // namespace hone::python

NB_MODULE(_native, module) {  // NOLINT
  // Kernels that a program still holds when it ends are no leak.
  nanobind::set_leak_warnings(false);
  hone::python::Define(module);
}
