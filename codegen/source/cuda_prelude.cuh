// What CUDA C++ has built in, as far as the emulator runs it. Math functions are the host's, and so more exact than a GPU's fast ones.
#define __CUDACC__ 1
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __HONE __device__ static __forceinline__
#define NULL __null
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;

#define __HONE_VECTORS(__T, __n)                                                                       \
  struct __n##1 { __T x; };                                                                            \
  struct __align__(2 * sizeof(__T)) __n##2 { __T x, y; };                                              \
  struct __n##3 { __T x, y, z; };                                                                      \
  struct __align__(sizeof(__T) < 4 ? 4 * sizeof(__T) : 16) __n##4 { __T x, y, z, w; };                 \
  __HONE __n##2 make_##__n##2(__T __x, __T __y) { return {__x, __y}; }                                 \
  __HONE __n##3 make_##__n##3(__T __x, __T __y, __T __z) { return {__x, __y, __z}; }                   \
  __HONE __n##4 make_##__n##4(__T __x, __T __y, __T __z, __T __w) { return {__x, __y, __z, __w}; }
__HONE_VECTORS(signed char, char) __HONE_VECTORS(unsigned char, uchar) __HONE_VECTORS(short, short)
__HONE_VECTORS(unsigned short, ushort) __HONE_VECTORS(int, int) __HONE_VECTORS(unsigned, uint)
__HONE_VECTORS(long, long) __HONE_VECTORS(unsigned long, ulong) __HONE_VECTORS(long long, longlong)
__HONE_VECTORS(unsigned long long, ulonglong) __HONE_VECTORS(float, float) __HONE_VECTORS(double, double)
struct dim3 { unsigned x, y, z; };
#include <__clang_cuda_builtin_vars.h>

typedef _Float16 __half;
typedef __half half;
__HONE float __half2float(__half __x) { return __x; }
__HONE __half __float2half(float __x) { return __x; }

#define __HONE_MATH(__f, __singles, __doubles, __values) \
  extern "C" __device__ float __f##f __singles;          \
  extern "C" __device__ double __f __doubles;            \
  __HONE float __f __singles { return __f##f __values; }
#define __HONE_1(__f) __HONE_MATH(__f, (float __x), (double), (__x)) __HONE double __f(int __x) { return __f(double(__x)); }
#define __HONE_2(__f) __HONE_MATH(__f, (float __x, float __y), (double, double), (__x, __y))
__HONE_1(sqrt) __HONE_1(rsqrt) __HONE_1(cbrt) __HONE_1(exp) __HONE_1(exp2) __HONE_1(exp10) __HONE_1(expm1) __HONE_1(log)
__HONE_1(log2) __HONE_1(log10) __HONE_1(log1p) __HONE_1(sin) __HONE_1(cos) __HONE_1(tan) __HONE_1(asin) __HONE_1(acos)
__HONE_1(atan) __HONE_1(sinh) __HONE_1(cosh) __HONE_1(tanh) __HONE_1(erf) __HONE_1(erfc) __HONE_1(fabs) __HONE_1(floor)
__HONE_1(ceil) __HONE_1(round) __HONE_1(rint) __HONE_1(trunc)
__HONE_2(pow) __HONE_2(atan2) __HONE_2(fmod) __HONE_2(fmin) __HONE_2(fmax) __HONE_2(hypot) __HONE_2(copysign)
__HONE_MATH(fma, (float __x, float __y, float __z), (double, double, double), (__x, __y, __z))
__HONE_MATH(sincos, (float __x, float* __s, float* __c), (double, double*, double*), (__x, __s, __c))
#define __expf expf
#define __logf logf
#define __log2f log2f
#define __sinf sinf
#define __cosf cosf
#define __powf powf
#define __sincosf sincosf
#define __fmaf_rn fmaf
#define __fsqrt_rn sqrtf
#define __frsqrt_rn rsqrtf
#define isnan __builtin_isnan
#define isinf __builtin_isinf
#define isfinite __builtin_isfinite
#define memcpy __builtin_memcpy
#define memset __builtin_memset
#define __popc __builtin_popcount
#define __popcll __builtin_popcountll
#define __ffs __builtin_ffs
__HONE int __clz(int __x) { return __builtin_clzg(unsigned(__x), 32); }
__HONE float __fdividef(float __x, float __y) { return __x / __y; }
__HONE int __float_as_int(float __x) { return __builtin_bit_cast(int, __x); }
__HONE unsigned __float_as_uint(float __x) { return __builtin_bit_cast(unsigned, __x); }
__HONE float __int_as_float(int __x) { return __builtin_bit_cast(float, __x); }
__HONE float __uint_as_float(unsigned __x) { return __builtin_bit_cast(float, __x); }
template <class __T> __HONE __T abs(__T __x) { return __x < 0 ? -__x : __x; }
template <class __T, class __U> __HONE decltype(__T() + __U()) min(__T __x, __U __y) { return __y < __x || __x != __x ? __y : __x; }
template <class __T, class __U> __HONE decltype(__T() + __U()) max(__T __x, __U __y) { return __y > __x || __x != __x ? __y : __x; }
template <class __T> __HONE __T __ldg(const __T* __p) { return *__p; }
extern "C" __device__ int printf(const char*, ...);

// Threads take turns, and change only at barriers, so memory needs no fences.
__HONE void __threadfence() {}
__HONE void __threadfence_block() {}
__HONE void __syncwarp(unsigned __mask = ~0u) { __nvvm_bar_warp_sync(__mask); }
__HONE unsigned __ballot_sync(unsigned __mask, int __p) { return __nvvm_vote_ballot_sync(__mask, __p); }
__HONE int __any_sync(unsigned __mask, int __p) { return __ballot_sync(__mask, __p) != 0; }
__HONE int __all_sync(unsigned __mask, int __p) { return __ballot_sync(__mask, !__p) == 0; }

#define __HONE_SHUFFLE(__f, __mode, __clamp)                                                                \
  template <class __T> __HONE __T __f(unsigned __mask, __T __x, int __b, int __width = 32) {                \
    int __words[(sizeof __x + 3) / 4] = {};                                                                 \
    __builtin_memcpy(__words, &__x, sizeof __x);                                                            \
    for (int& __w : __words) __w = __nvvm_shfl_sync_##__mode##_i32(__mask, __w, __b, (32 - __width) << 8 | __clamp); \
    __builtin_memcpy(&__x, __words, sizeof __x);                                                            \
    return __x;                                                                                             \
  }
__HONE_SHUFFLE(__shfl_sync, idx, 31) __HONE_SHUFFLE(__shfl_up_sync, up, 0)
__HONE_SHUFFLE(__shfl_down_sync, down, 31) __HONE_SHUFFLE(__shfl_xor_sync, bfly, 31)

#define __HONE_ATOMIC(__f, __builtin) \
  template <class __T, class __U> __HONE __T __f(__T* __p, __U __x) { return __builtin(__p, __T(__x), __ATOMIC_RELAXED); }
__HONE_ATOMIC(atomicAdd, __atomic_fetch_add) __HONE_ATOMIC(atomicSub, __atomic_fetch_sub) __HONE_ATOMIC(atomicMin, __atomic_fetch_min)
__HONE_ATOMIC(atomicMax, __atomic_fetch_max) __HONE_ATOMIC(atomicAnd, __atomic_fetch_and) __HONE_ATOMIC(atomicOr, __atomic_fetch_or)
__HONE_ATOMIC(atomicXor, __atomic_fetch_xor) __HONE_ATOMIC(atomicExch, __atomic_exchange_n)
template <class __T, class __U, class __V> __HONE __T atomicCAS(__T* __p, __U __old, __V __x) {
  return __sync_val_compare_and_swap(__p, __T(__old), __T(__x));
}
