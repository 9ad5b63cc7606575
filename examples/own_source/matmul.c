// c = a b, for square matrices. A tile of ROWS x COLUMNS sums stays in registers for DEPTH steps.
#include <string.h>

#ifndef N
#define N 256
#define ROWS 1
#define COLUMNS 8
#define DEPTH 32
#endif

void Matmul(float* restrict c, const float* restrict a, const float* restrict b) {
  memset(c, 0, sizeof(float) * N * N);
  for (int first = 0; first < N; first += DEPTH) {
    for (int i = 0; i < N; i += ROWS) {
      for (int j = 0; j < N; j += COLUMNS) {
        float sums[ROWS][COLUMNS] = {{0}};
        for (int k = first; k < first + DEPTH; ++k) {
          for (int r = 0; r < ROWS; ++r) {
            for (int s = 0; s < COLUMNS; ++s) sums[r][s] += a[(i + r) * N + k] * b[k * N + j + s];
          }
        }
        for (int r = 0; r < ROWS; ++r) {
          for (int s = 0; s < COLUMNS; ++s) c[(i + r) * N + j + s] += sums[r][s];
        }
      }
    }
  }
}
