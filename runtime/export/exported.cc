#include "runtime/export/exported.h"

#include "runtime/api/guard.h"
#include "runtime/core/cpu_features.h"

#include "runtime/core/parallel_for.h"
#include "runtime/executable.h"
#include "runtime/gpu/cuda_gpu.h"
#include "runtime/gpu/launcher.h"

struct hone_exported : hone::Executable {
  using Executable::Executable;
};

// What generated code calls, by the names of codegen/abi.h.
// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage)
extern "C" {
void hone_parallel_for(hone::Task* task, void* closure, int64_t count) {
  hone::ParallelFor(task, closure, count);
}
void hone_gpu_launch(hone::GpuLauncher* launcher, int32_t kernel, const hone::LaunchShape* shape,
                     void** parameters) {
  hone::GpuLauncher::Launch(launcher, kernel, shape, parameters);
}
}
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)

int hone_exported_create(const hone_exported_code* code, const void* const* constants,
                         hone_exported** kernel) {
  return hone::Guard([&] {
    hone::RequirePointer(static_cast<const void*>(kernel), "kernel");
    *kernel = nullptr;
    hone::RequirePointer(code, "code");
    if (const std::string missing = hone::MissingCpuFeatures(code->features); !missing.empty())
      hone::Fail("{} was exported for a processor with {}, which this one lacks", code->workload, missing);

    const int64_t* number = code->numbers;
    for (int64_t i = 0, count = *number++; i < count; ++i)
      hone::RequirePointer(constants != nullptr ? constants[i] : nullptr, "a const input");
    hone::KernelCode linked{reinterpret_cast<hone::EntryFunction*>(code->entry),
                            reinterpret_cast<hone::PrepareFunction*>(code->prepare),
                            {code->constant_bytes, code->workspace_bytes}};
    for (int64_t count = *number++; count > 0; --count, number += 3)
      linked.arguments.push_back({number[0], number[1] != 0, number[2] != 0, number[1] == 0});
    linked.shared_bytes.assign(number + 1, number + 1 + *number);
    if (code->ptx != nullptr) linked.ptx = code->ptx;
    *kernel = new hone_exported(std::move(linked), code->ptx != nullptr ? hone::OpenCudaDevice(-1) : nullptr,
                                constants);
  });
}

int hone_exported_run(const hone_exported* kernel, void* const* args, void* workspace, void* stream) {
  return hone::Guard([&] {
    hone::RequirePointer(kernel, "kernel");
    hone::RequirePointer(static_cast<const void*>(args), "args");
    kernel->Run(args, workspace, stream);
  });
}

void hone_exported_release(hone_exported* kernel) { delete kernel; }

const char* hone_exported_error(void) { return hone::LastError().c_str(); }

void hone_exported_set_parallel_for(hone::Launcher* parallel_for, void* context) {
  hone::SetLauncher(parallel_for, context);
}
