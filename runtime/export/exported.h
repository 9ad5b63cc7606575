/* The runtime of exported kernels. It is thread-safe. Functions that return int return 0, or non-zero with
 * the reason in hone_exported_error(). */
#ifndef HONE_EXPORTED_H_
#define HONE_EXPORTED_H_

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A kernel as the linker sees it. Only `workload` and `workspace_bytes` are for callers. */
typedef struct hone_exported_code {
  const char* workload;
  int64_t workspace_bytes;
  int64_t constant_bytes;
  void (*entry)(void);
  void (*prepare)(void);
  const char* features; /* of the CPU, with commas between */
  const char* ptx;      /* NULL for a CPU kernel */
  /* The number of const inputs; of arguments, then for each its bytes, whether it is an input and whether a
   * scalar; and of GPU kernels, then for each its shared bytes. */
  const int64_t* numbers;
} hone_exported_code;

typedef struct hone_exported hone_exported;

/* Fails if this machine lacks the code's instructions. `constants` points to the const inputs, in order, in
 * host memory; they are copied. CUDA code is loaded in the current context, or else the first device's
 * primary one. */
int hone_exported_create(const hone_exported_code* code, const void* const* constants,
                         hone_exported** kernel);

/* `args` points to the other inputs, then the outputs: dense, row-major, and overlapping nothing. On CUDA
 * scalars are in host memory, and `stream` is a CUstream; on a CPU it is NULL. With a NULL `workspace` the
 * runtime has one. */
int hone_exported_run(const hone_exported* kernel, void* const* args, void* workspace, void* stream);

void hone_exported_release(hone_exported* kernel);
const char* hone_exported_error(void);

/* Runs kernels' threads through `parallel_for`, which must call task(closure, i) once for each i in [0,
 * count) before it returns. NULL brings back the runtime's own pool. */
void hone_exported_set_parallel_for(void (*parallel_for)(void* context,
                                                         void (*task)(void* closure, int64_t index),
                                                         void* closure, int64_t count),
                                    void* context);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
