#include <filesystem>
#include <memory>

#include "hone/hone.h"
#include "runtime/core/parallel_for.h"
#include "runtime/hardware.h"
#include "runtime/kernel.h"

// Each lookup opens the file anew. So no connection crosses a fork, and a replaced file is noticed.
struct hone_library {
  std::string path;  // empty: default schedules only
};

struct hone_kernel : hone::Kernel {
  using Kernel::Kernel;
};

namespace {

thread_local std::string last_error;

template <typename Body>
int Guard(const Body& body) noexcept {
  try {
    body();
    return 0;
  } catch (const std::exception& error) {
    last_error = error.what();
    return 1;
  }
}

void Require(const void* pointer, const char* name) {
  if (pointer == nullptr) [[unlikely]]
    hone::Fail("{} is null", name);
}

}  // namespace

int hone_open(const char* db_path, hone_library** library) {
  return Guard([&] {
    Require(static_cast<const void*>(library), "library");
    *library = nullptr;
    if (db_path != nullptr) const hone::Database checked(db_path, hone::sql::Access::kRead);
    *library = new hone_library{db_path != nullptr ? std::filesystem::absolute(db_path).string() : ""};
  });
}

int hone_compile(hone_library* library, const char* workload, const char* target,
                 const void* const* constants, hone_kernel** kernel) {
  return Guard([&] {
    Require(static_cast<const void*>(kernel), "kernel");
    *kernel = nullptr;
    Require(library, "library");
    Require(workload, "workload");
    const hone::Workload parsed = hone::ParseWorkload(workload);
    const hone::Target resolved = hone::HostTarget(target != nullptr ? target : "");
    auto database = library->path.empty()
                        ? nullptr
                        : std::make_unique<hone::Database>(library->path, hone::sql::Access::kRead);
    *kernel = new hone_kernel(parsed, resolved, hone::Select(database.get(), parsed, resolved), constants);
  });
}

int hone_run(const hone_kernel* kernel, void* const* args, void* stream) {
  return Guard([&] {
    Require(kernel, "kernel");
    Require(static_cast<const void*>(args), "args");
    kernel->Run(args, nullptr, stream);
  });
}

int hone_run_with(const hone_kernel* kernel, void* const* args, void* workspace, void* stream) {
  return Guard([&] {
    Require(kernel, "kernel");
    Require(static_cast<const void*>(args), "args");
    if (kernel->workspace_bytes() > 0) Require(workspace, "workspace");
    kernel->Run(args, workspace, stream);
  });
}

size_t hone_workspace_bytes(const hone_kernel* kernel) {
  return kernel != nullptr ? kernel->workspace_bytes() : 0;
}

const char* hone_describe(const hone_kernel* kernel) {
  return kernel != nullptr ? kernel->description().c_str() : nullptr;
}

void hone_release(hone_kernel* kernel) { delete kernel; }

void hone_close(hone_library* library) { delete library; }

const char* hone_last_error(void) { return last_error.c_str(); }

int hone_register_symbol(const char* name, void* address) {
  return Guard([&] {
    Require(name, "name");
    Require(address, "address");
    hone::KernelCompiler::Shared().session().Register(name, address);
  });
}

int hone_set_parallel_for(hone_parallel_for_fn* parallel_for, void* context) {
  return Guard([&] { hone::SetLauncher(parallel_for, context); });
}
