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

void Define(nb::module_& module) {
  const nb::exception<Failure> error(module, "Error", PyExc_RuntimeError);
  nb::class_<Kernel>(module, "Kernel")
      .def("__init__",
           [](Kernel* self, const std::string& workload, const std::string& target,
              const std::vector<std::string>& databases, const nb::tuple& constants) {
             new (self) Kernel(Open(databases), workload, target, constants);
           })
      .def("__call__",
           [](Kernel& self, const nb::args& objects) {
             return self.Call({PySequence_Fast_ITEMS(objects.ptr()), objects.size()});
           })
      .def("_descriptions", &Kernel::Descriptions);
  module.def("lookup", [](const std::string& workload, const std::string& target,
                          const std::vector<std::string>& databases) {
    return Lookup(Open(databases).get(), workload, target);
  });
  module.def("infer",
             [](const std::string& workload, const nb::tuple& constants, const nb::tuple& arguments) {
               return Infer(workload, ViewAll(constants, "a constant"), ViewAll(arguments, "an argument"));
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
