// The root of a 5 x 5 box sum of squares, in tiles: in one pass, or in two through a buffer.
#include <math.h>

#ifndef N
#define N 512
#define TILE_X 8
#define TILE_Y 1
#define TWO_PASSES 0
#endif

static inline float RowSum(const float* row) {
  float sum = 0;
  for (int i = 0; i < 5; ++i) sum += row[i] * row[i];
  return sum;
}

void Blur(float* restrict out, const float* restrict in) {
  for (int top = 0; top < N; top += TILE_Y) {
    for (int left = 0; left < N; left += TILE_X) {
      const float* corner = in + top * (N + 4) + left;
      float rows[TILE_Y + 4][TILE_X];
      for (int y = 0; TWO_PASSES && y < TILE_Y + 4; ++y) {
        for (int x = 0; x < TILE_X; ++x) rows[y][x] = RowSum(corner + y * (N + 4) + x);
      }
      for (int y = 0; y < TILE_Y; ++y) {
        for (int x = 0; x < TILE_X; ++x) {
          float sum = 0;
          for (int i = 0; i < 5; ++i)
            sum += TWO_PASSES ? rows[y + i][x] : RowSum(corner + (y + i) * (N + 4) + x);
          out[(top + y) * N + left + x] = sqrtf(sum);
        }
      }
    }
  }
}
