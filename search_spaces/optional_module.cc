#include "search_spaces/optional_module.h"

#include <dlfcn.h>

#include "search_spaces/error.h"

namespace hone {

void* LoadOptionalModule(const char* name, const char* symbol, const char* input, const char* packages) {
  void* module = dlopen(fmt::format("libhone_{}.so", name).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (void* address = module != nullptr ? dlsym(module, symbol) : nullptr) return address;
  Fail(
      "{} needs {}, which cannot be loaded ({}). Install {}; and if hone was built without it, build it "
      "again",
      input, name, dlerror(), packages);
}

}  // namespace hone
