// Filters an image with 5x5 taps and no padding. Try: hone tune examples/custom/blur.json
constexpr int kSide = 5;
constexpr int kTileWidth = block_size_x;
constexpr int kTileHeight = block_size_y * rows_per_thread;

__constant__ float taps[kSide * kSide];

__global__ void blur(float* to, int width, const float* from, int height) {
  const int stride = width + kSide - 1;
  const int left = blockIdx.x * kTileWidth;
  const int top = blockIdx.y * kTileHeight;
#if use_shared
  __shared__ float tile[kTileHeight + kSide - 1][kTileWidth + kSide - 1];
  for (int y = threadIdx.y; y < kTileHeight + kSide - 1; y += block_size_y) {
    for (int x = threadIdx.x; x < kTileWidth + kSide - 1; x += block_size_x) {
      const bool inside = top + y < height + kSide - 1 && left + x < stride;
      tile[y][x] = inside ? from[(top + y) * stride + left + x] : 0;
    }
  }
  __syncthreads();
#define PIXEL(y, x) tile[y][x]
#else
#define PIXEL(y, x) from[(top + (y)) * stride + left + (x)]
#endif
  const int x = threadIdx.x;
  for (int y = threadIdx.y; y < kTileHeight; y += block_size_y) {
    if (top + y >= height || left + x >= width) return;
    float sum = 0;
    for (int tap = 0; tap < kSide * kSide; ++tap)
      sum += taps[tap] * PIXEL(y + tap / kSide, x + tap % kSide);
    to[(top + y) * width + left + x] = sum;
  }
}
