// A 2-D convolution. Each block stages its part of the image in shared memory, and the filter is in constant memory.
#define TILE_WIDTH (block_size_x * tile_size_x)

__constant__ float filter[filter_size * filter_size];

__global__ void Convolve(float* output, const float* input, int width, int height) {
  __shared__ float tile[block_size_y + filter_size - 1][TILE_WIDTH + filter_size - 1];
  const int left = blockIdx.x * TILE_WIDTH;
  const int top = blockIdx.y * block_size_y;
  for (int y = threadIdx.y; y < block_size_y + filter_size - 1; y += block_size_y) {
    for (int x = threadIdx.x; x < TILE_WIDTH + filter_size - 1; x += block_size_x) {
      const bool inside = top + y < height + filter_size - 1 && left + x < width + filter_size - 1;
      tile[y][x] = inside ? input[(top + y) * (width + filter_size - 1) + left + x] : 0.0f;
    }
  }
  __syncthreads();
  for (int x = threadIdx.x; x < TILE_WIDTH && left + x < width && top + threadIdx.y < height; x += block_size_x) {
    float sum = 0;
    for (int i = 0; i < filter_size; ++i) {
      for (int j = 0; j < filter_size; ++j) sum += tile[threadIdx.y + i][x + j] * filter[i * filter_size + j];
    }
    output[(top + threadIdx.y) * width + left + x] = sum;
  }
}
