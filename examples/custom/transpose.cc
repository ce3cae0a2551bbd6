// Transposes a matrix in tiles. Try: hone tune examples/custom/transpose.json
#include <algorithm>

void transpose(float* __restrict to, const float* __restrict from, int rows, int columns) {
#pragma omp parallel for collapse(2) if (PARALLEL)
  for (int top = 0; top < rows; top += TILE_ROWS) {
    for (int left = 0; left < columns; left += TILE_COLUMNS) {
      const long bottom = std::min(top + TILE_ROWS, rows);
      const long right = std::min(left + TILE_COLUMNS, columns);
      if (WRITE_IN_ORDER) {
        for (long x = left; x < right; ++x) {
          for (long y = top; y < bottom; ++y) to[x * rows + y] = from[y * columns + x];
        }
      } else {
        for (long y = top; y < bottom; ++y) {
          for (long x = left; x < right; ++x) to[x * rows + y] = from[y * columns + x];
        }
      }
    }
  }
}
