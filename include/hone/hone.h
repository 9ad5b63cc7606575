/* hone's production API: compiles tuned kernels and runs them.
 *
 * It never tunes and never writes to the database. Every function is thread-safe, and the process may fork or
 * exit while other threads are in any of them. Those that return int return 0, or non-zero with the reason in
 * hone_last_error(). */
#ifndef HONE_HONE_H_
#define HONE_HONE_H_

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HONE_API __attribute__((visibility("default")))

typedef struct hone_library hone_library;
typedef struct hone_kernel hone_kernel;

/* Opens a schedule database. A missing, empty, damaged, foreign or newer file is an error. With a NULL
 * path, every kernel gets its default schedule. */
HONE_API int hone_open(const char* db_path, hone_library** library);

/* Adds a database below those that the library has, such as a shipped one below the user's own. The best
 * kind of match in any of them is used, from the highest that has it. */
HONE_API int hone_add_base(hone_library* library, const char* db_path);

/* From now on, a kernel that is compiled with no exact match is noted in this suite file, and its runs are
 * added to its weight when it is released. Processes may share the file. NULL stops it. */
HONE_API int hone_log_misses(hone_library* library, const char* suite_path);

/* Reads the files of `workload` now. The library's later calls that name them in the same way use what was
 * read, whatever becomes of the files or the working folder: those with any settings for a .hone file, and
 * with the same settings for a problem file. */
HONE_API int hone_keep_source(hone_library* library, const char* workload);

/* Compiles `workload`, such as "matmul M=512 N=512 K=512", for `target` (NULL means "cpu"), with the
 * database's schedule for this machine, or else the default. `constants` points to the const inputs, in
 * order; they are copied, and it may be NULL if there are none. */
HONE_API int hone_compile(hone_library* library, const char* workload, const char* target,
                          const void* const* constants, hone_kernel** kernel);

/* What hone_describe would give after hone_compile, less "workspace_bytes", with nothing compiled. `*json`
 * lasts until the calling thread's next hone_lookup or hone_infer. */
HONE_API int hone_lookup(hone_library* library, const char* workload, const char* target, const char** json);

typedef struct hone_tensor {
  const char* type; /* such as "f32"; NULL for a scalar that takes the kernel's type */
  int rank;
  const int64_t* shape;
} hone_tensor;

/* Adds to `workload` the sizes and types that it lacks and these tensors show. `args` may end after the
 * inputs. With no `args`, `*completed` is NULL if sizes are still open. It lasts as hone_lookup's result
 * does. */
HONE_API int hone_infer(const char* workload, const hone_tensor* constants, size_t constant_count,
                        const hone_tensor* args, size_t arg_count, const char** completed);

/* The same, with the sources that `library` keeps. */
HONE_API int hone_infer_with(hone_library* library, const char* workload, const hone_tensor* constants,
                             size_t constant_count, const hone_tensor* args, size_t arg_count,
                             const char** completed);

/* `args` points to the other inputs, then the outputs: dense, row-major, and aligned to their element
 * (64 bytes is fastest, 256 on CUDA). Outputs overlap nothing. For a problem file they are its
 * Arguments in their own order, less those in constant memory.
 *
 * On a CPU `stream` is NULL, and each calling thread keeps one workspace, as large as the largest it has
 * needed, until it ends.
 *
 * On CUDA scalars are in host memory and other tensors in the device's. The run is enqueued on `stream`,
 * a CUstream of the context that was current in hone_compile (or else of the device's primary one), and
 * may be captured in a graph. A scalar output is there once the stream has finished. */
HONE_API int hone_run(const hone_kernel* kernel, void* const* args, void* stream);

/* The same, in the caller's workspace, in the target's memory: hone_workspace_bytes() long, aligned to 8
 * bytes or better 64, and used by one run at a time. Its contents do not matter. */
HONE_API int hone_run_with(const hone_kernel* kernel, void* const* args, void* workspace, void* stream);
HONE_API size_t hone_workspace_bytes(const hone_kernel* kernel);

/* JSON with "arguments", "constants", "workspace_bytes", "match" and "schedule". It lives as long as
 * the kernel. */
HONE_API const char* hone_describe(const hone_kernel* kernel);

/* Both accept NULL. Kernels outlive hone_close. */
HONE_API void hone_release(hone_kernel* kernel);
HONE_API void hone_close(hone_library* library);

/* Why the calling thread's last failed call failed. */
HONE_API const char* hone_last_error(void);

/* Makes `name` resolve to `address` in kernels compiled from now on. */
HONE_API int hone_register_symbol(const char* name, void* address);

/* The same for every symbol of a shared library, which is named as for dlopen and stays loaded. */
HONE_API int hone_link(const char* shared_library);

/* The numbers of the CPUs that hone's threads may use, ascending: the process's, even if the calling thread
 * is pinned. They last until that thread's next call of this function. */
HONE_API int hone_allowed_cpus(const int** cpus, size_t* count);

/* Must call task(closure, i) once for each i in [0, count), on any threads and in any order, and return
 * when all have. */
typedef void hone_parallel_for_fn(void* context, void (*task)(void* closure, int64_t index), void* closure,
                                  int64_t count);

/* Runs the threads of every kernel through `parallel_for`, not hone's own pool. NULL undoes it. */
HONE_API int hone_set_parallel_for(hone_parallel_for_fn* parallel_for, void* context);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
