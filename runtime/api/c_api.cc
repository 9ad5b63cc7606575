#include <filesystem>
#include <memory>
#include <mutex>
#include <nlohmann/json.hpp>

#include "codegen/source/translation.h"
#include "hone/hone.h"
#include "runtime/api/exit.h"
#include "runtime/api/fork_hold.h"
#include "runtime/api/guard.h"
#include "runtime/api/kept_sources.h"
#include "runtime/core/parallel_for.h"
#include "runtime/hardware.h"
#include "runtime/kernel.h"
#include "runtime/miss_log.h"

// Each lookup opens the files anew. So no connection crosses a fork, and a replaced file is noticed.
struct hone_library {
  std::mutex mutex;
  std::vector<std::string> paths;  // the top layer first
  std::string miss_log;            // empty for none
  hone::KeptSources sources;
};

struct hone_kernel : hone::Kernel {
  using Kernel::Kernel;

  void CountAndRun(void* const* arguments, void* workspace, void* stream) const {
    if (miss) miss->CountRun();
    Run(arguments, workspace, stream);
  }

  std::unique_ptr<hone::Miss> miss;
};

namespace {

using hone::Guard;
using hone::RequirePointer;

// For every function that may take a lock. Running a kernel takes none.
template <typename Body>
int GuardHoldingForks(const Body& body) {
  const hone::ForkHold hold;
  return Guard(body);
}

void AddLayer(hone_library& library, const char* path) {
  hone::CheckDatabaseFile(path);
  const std::scoped_lock lock(library.mutex);
  library.paths.push_back(std::filesystem::absolute(path));
}

// The text lasts until the thread's next answer.
const char* Answer(std::string text) {
  std::string& kept = hone::ThreadOwned<std::string, hone_library>();
  kept = std::move(text);
  return kept.c_str();
}

struct Choice {
  hone::Workload workload;
  hone::Target target;
  hone::Selection selection;
  std::string miss_log;
};

Choice Choose(hone_library* library, const char* workload, const char* target) {
  RequirePointer(library, "library");
  RequirePointer(workload, "workload");
  Choice choice{library->sources.Parse(workload), hone::HostTarget(target != nullptr ? target : "")};
  std::unique_lock lock(library->mutex);
  const std::vector<std::string> paths = library->paths;
  choice.miss_log = library->miss_log;
  lock.unlock();
  choice.selection = hone::SelectFromFiles(paths, choice.workload, choice.target);
  return choice;
}

std::vector<hone::Sighting> Sightings(const hone_tensor* tensors, size_t count) {
  if (count > 0) RequirePointer(tensors, "a list of tensors");
  std::vector<hone::Sighting> sightings;
  for (const auto& [type, rank, shape] : std::span(tensors, count))
    sightings.push_back({type != nullptr ? type : "", {shape, shape + std::max(rank, 0)}});
  return sightings;
}

}  // namespace

int hone_open(const char* db_path, hone_library** library) {
  return GuardHoldingForks([&] {
    RequirePointer(static_cast<const void*>(library), "library");
    *library = nullptr;
    auto opened = std::make_unique<hone_library>();
    if (db_path != nullptr) AddLayer(*opened, db_path);
    *library = opened.release();
  });
}

int hone_add_base(hone_library* library, const char* db_path) {
  return GuardHoldingForks([&] {
    RequirePointer(library, "library");
    RequirePointer(db_path, "db_path");
    AddLayer(*library, db_path);
  });
}

int hone_log_misses(hone_library* library, const char* suite_path) {
  return GuardHoldingForks([&] {
    RequirePointer(library, "library");
    std::string path = suite_path != nullptr ? hone::OpenMissLog(suite_path) : "";
    const std::scoped_lock lock(library->mutex);
    library->miss_log = std::move(path);
  });
}

int hone_keep_source(hone_library* library, const char* workload) {
  return GuardHoldingForks([&] {
    RequirePointer(library, "library");
    RequirePointer(workload, "workload");
    library->sources.Keep(workload);
  });
}

int hone_compile(hone_library* library, const char* workload, const char* target,
                 const void* const* constants, hone_kernel** kernel) {
  return GuardHoldingForks([&] {
    RequirePointer(static_cast<const void*>(kernel), "kernel");
    *kernel = nullptr;
    const auto [parsed, resolved, selection, miss_log] = Choose(library, workload, target);
    std::optional<hone::ExitHold> uses_front_end;
    if (parsed.problem) {
      uses_front_end.emplace();
      hone::RequireToolchain(*parsed.problem, resolved);
      hone::ExitHold::CoverNewStatics();
    }
    auto compiled = std::make_unique<hone_kernel>(parsed, resolved, selection, constants);
    if (!miss_log.empty() && selection.match != hone::Match::kExact)
      compiled->miss = std::make_unique<hone::Miss>(miss_log, parsed.spec);
    *kernel = compiled.release();
  });
}

int hone_lookup(hone_library* library, const char* workload, const char* target, const char** json) {
  return GuardHoldingForks([&] {
    RequirePointer(static_cast<const void*>(json), "json");
    const Choice choice = Choose(library, workload, target);
    *json = Answer(Describe(choice.workload, choice.target, choice.selection)
                       .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  });
}

int hone_infer(const char* workload, const hone_tensor* constants, size_t constant_count,
               const hone_tensor* args, size_t arg_count, const char** completed) {
  hone_library keeps_nothing;
  return hone_infer_with(&keeps_nothing, workload, constants, constant_count, args, arg_count, completed);
}

int hone_infer_with(hone_library* library, const char* workload, const hone_tensor* constants,
                    size_t constant_count, const hone_tensor* args, size_t arg_count,
                    const char** completed) {
  return GuardHoldingForks([&] {
    RequirePointer(library, "library");
    RequirePointer(workload, "workload");
    RequirePointer(static_cast<const void*>(completed), "completed");
    const std::optional<std::string> text = CompleteWorkload(
        library->sources.SpecOf(workload), Sightings(constants, constant_count), Sightings(args, arg_count));
    *completed = text ? Answer(*text) : nullptr;
  });
}

int hone_run(const hone_kernel* kernel, void* const* args, void* stream) {
  return Guard([&] {
    RequirePointer(kernel, "kernel");
    RequirePointer(static_cast<const void*>(args), "args");
    kernel->CountAndRun(args, nullptr, stream);
  });
}

int hone_run_with(const hone_kernel* kernel, void* const* args, void* workspace, void* stream) {
  return Guard([&] {
    RequirePointer(kernel, "kernel");
    RequirePointer(static_cast<const void*>(args), "args");
    if (kernel->workspace_bytes() > 0) RequirePointer(workspace, "workspace");
    kernel->CountAndRun(args, workspace, stream);
  });
}

size_t hone_workspace_bytes(const hone_kernel* kernel) {
  return kernel != nullptr ? kernel->workspace_bytes() : 0;
}

const char* hone_describe(const hone_kernel* kernel) {
  return kernel != nullptr ? kernel->description().c_str() : nullptr;
}

void hone_release(hone_kernel* kernel) {
  const hone::ForkHold hold;
  delete kernel;
}

void hone_close(hone_library* library) { delete library; }

const char* hone_last_error(void) { return hone::LastError().c_str(); }

int hone_register_symbol(const char* name, void* address) {
  return GuardHoldingForks([&] {
    RequirePointer(name, "name");
    RequirePointer(address, "address");
    hone::KernelCompiler::Shared().session().Register(name, address);
  });
}

int hone_link(const char* shared_library) {
  return GuardHoldingForks([&] {
    RequirePointer(shared_library, "shared_library");
    hone::KernelCompiler::Shared().session().Link(shared_library);
  });
}

int hone_allowed_cpus(const int** cpus, size_t* count) {
  return GuardHoldingForks([&] {
    RequirePointer(static_cast<const void*>(cpus), "cpus");
    RequirePointer(count, "count");
    std::vector<int>& kept = hone::ThreadOwned<std::vector<int>, hone_library>();
    kept = hone::AllowedCpus();
    *cpus = kept.data();
    *count = kept.size();
  });
}

int hone_set_parallel_for(hone_parallel_for_fn* parallel_for, void* context) {
  return Guard([&] { hone::SetLauncher(parallel_for, context); });
}
