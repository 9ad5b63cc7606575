// c = a b, by a library's routine or by plain loops. Tune it with --link libeigen_routines.so.
void EigenMatmul(float* c, const float* a, const float* b, int n);

void Matmul(float* restrict c, const float* restrict a, const float* restrict b, int n) {
#if USE_LIBRARY
  EigenMatmul(c, a, b, n);
#else
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < n; ++j) {
      float sum = 0;
      for (int k = 0; k < n; ++k) sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
  }
#endif
}
