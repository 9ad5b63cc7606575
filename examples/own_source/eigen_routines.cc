// A library for library.c to call. Build it with: c++ -O3 -shared -fPIC -I/usr/include/eigen3
#include <Eigen/Core>

extern "C" __attribute__((visibility("default"))) void EigenMatmul(float* c, const float* a, const float* b,
                                                                   int n) {
  using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  Matrix::Map(c, n, n).noalias() = Matrix::Map(a, n, n) * Matrix::Map(b, n, n);
}
