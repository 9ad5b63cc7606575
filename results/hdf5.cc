#include "results/hdf5.h"

#include <dlfcn.h>
#include <llvm/ADT/ScopeExit.h>

#include <mutex>

#include "search_spaces/error.h"

namespace hone {
namespace {

// A handle, from HDF5 1.10 on. 0 stands for any default, and a negative one is a failure.
using Id = int64_t;

void* Open() {
  for (const char* stem : {"libhdf5_serial.so", "libhdf5.so"}) {
    for (const char* version : {"", ".320", ".310", ".200", ".103"}) {
      if (void* library = dlopen((std::string(stem) + version).c_str(), RTLD_NOW | RTLD_LOCAL))
        return library;
    }
  }
  Fail("BinaryHDF needs HDF5 1.10 or later; install Debian's libhdf5-dev, or conda-forge's hdf5");
}

void* Find(const std::string& name) {
  static void* const library = Open();
  void* address = dlsym(library, name.c_str());
  if (address == nullptr) Fail("the HDF5 library lacks {}", name);
  return address;
}

template <typename Result, typename... Arguments>
Result Call(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(Find(name))(arguments...);
}

}  // namespace

void ReadHdf5(const std::string& path, const std::string& dataset, const Tensor& tensor, char* elements) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  Call<int>("H5open");
  Call<int>("H5Eset_auto2", Id{0}, static_cast<void*>(nullptr), static_cast<void*>(nullptr));
  const Id file = Call<Id>("H5Fopen", path.c_str(), 0U, Id{0});
  if (file < 0) Fail("cannot read {} as an HDF5 file", path);
  const llvm::scope_exit close_file([&] { Call<int>("H5Fclose", file); });
  const Id data = Call<Id>("H5Dopen2", file, dataset.c_str(), Id{0});
  if (data < 0) Fail("{0} has no dataset '{1}'; name one, as in {0}:/group/data", path, dataset);
  const llvm::scope_exit close_data([&] { Call<int>("H5Dclose", data); });
  const Id space = Call<Id>("H5Dget_space", data);
  const auto count = Call<int64_t>("H5Sget_simple_extent_npoints", space);
  Call<int>("H5Sclose", space);
  if (count != tensor.Elements())
    Fail("'{}' in {} has {} elements, but must have {}", dataset, path, count, tensor.Elements());

  // Floats go through doubles, since the library may lack the narrow ones.
  const bool floats = IsFloat(tensor.type);
  const std::string type =
      floats ? "DOUBLE"
             : fmt::format("{}INT{}", Traits(tensor.type).lowest < 0 ? "" : "U", 8 * Bytes(tensor.type));
  std::vector<double> wide(floats ? count : 0);
  void* into = floats ? static_cast<void*>(wide.data()) : elements;
  if (Call<int>("H5Dread", data, *static_cast<Id*>(Find("H5T_NATIVE_" + type + "_g")), Id{0}, Id{0}, Id{0},
                into) < 0)
    Fail("cannot read '{}' in {} as numbers", dataset, path);
  Encode(tensor.type, wide, elements);
}

}  // namespace hone
