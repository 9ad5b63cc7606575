// OpenBLAS and libxsmm, for plain f32 products and transposes.
#include <cblas.h>
#include <libxsmm.h>

#include "benchmarks/peers/peer.h"

namespace hone {
namespace {

// libxsmm generates one unblocked kernel for a whole product, which suits only small ones.
constexpr int kLargestForXsmm = 256;

struct Gemm {
  int batches = 0;  // 0 if the workload is not a plain f32 product
  int m = 0;
  int n = 0;
  int k = 0;
  const float* a = nullptr;
  const float* b = nullptr;
  float* c = nullptr;

  Gemm(const Workload& workload, const Tensors& tensors) {
    const std::vector<Tensor>& all = workload.program.tensors;
    if (!workload.spec.kernel.ends_with("matmul") || all[0].type != ScalarType::kF32) return;
    batches = static_cast<int>(all[0].shape.size() == 3 ? all[0].shape[0] : 1);
    m = static_cast<int>(all[0].shape.rbegin()[1]);
    n = static_cast<int>(all[1].shape.back());
    k = static_cast<int>(all[0].shape.back());
    a = static_cast<const float*>(tensors[0]);
    b = static_cast<const float*>(tensors[1]);
    c = static_cast<float*>(tensors[2]);
  }

  template <typename Multiply>
  std::function<void()> EachBatch(Multiply multiply) const {
    if (batches == 0) return {};
    return [*this, multiply] {
      for (ptrdiff_t i = 0; i < batches; ++i) multiply(a + i * m * k, b + i * k * n, c + i * m * n);
    };
  }
};

}  // namespace

std::function<void()> OpenBlas(const Workload& workload, const Tensors& tensors, int threads) {
  openblas_set_num_threads(threads);
  const Tensor& first = workload.program.tensors[0];
  if (workload.spec.kernel == "transpose" && first.type == ScalarType::kF32) {
    return [m = static_cast<int>(first.shape[0]), n = static_cast<int>(first.shape[1]), x = tensors[0],
            y = tensors[1]] {
      cblas_somatcopy(CblasRowMajor, CblasTrans, m, n, 1, static_cast<const float*>(x), n,
                      static_cast<float*>(y), m);
    };
  }
  const Gemm p(workload, tensors);
  return p.EachBatch([p](const float* a, const float* b, float* c) {
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, p.m, p.n, p.k, 1, a, p.k, b, p.n, 0, c, p.n);
  });
}

std::function<void()> Xsmm(const Workload& workload, const Tensors& tensors, int /*threads*/) {
  const Gemm p(workload, tensors);
  if (p.batches == 0 || std::max({p.m, p.n, p.k}) > kLargestForXsmm) return {};
  // It is column-major, so it computes the transposed product.
  const float one = 1;
  const float zero = 0;
  const libxsmm_smmfunction kernel =
      libxsmm_smmdispatch(p.n, p.m, p.k, nullptr, nullptr, nullptr, &one, &zero, nullptr, nullptr);
  return p.EachBatch([kernel](const float* a, const float* b, float* c) { kernel(b, a, c); });
}

}  // namespace hone
