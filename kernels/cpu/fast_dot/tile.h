// The sums of one register tile over one block of the depth.
#pragma once

#include "kernels/cpu/fast_dot/inputs.h"
#include "kernels/cpu/fast_dot/weights.h"

namespace {

// Fetches runs of memory that lie a pitch apart into L2, a line at a time and in order.
struct RunFetcher {
  const char* next = nullptr;
  Index runs = 0;  // So many are left.
  Index run_bytes = 0;
  Index pitch_bytes = 0;
  Index at = 0;

  HONE_INLINE void advance() {
    if (runs == 0) return;
    __builtin_prefetch(next + at, 0, 2);
    at += 64;
    if (at < run_bytes) return;
    at = 0;
    next += pitch_bytes;
    --runs;
  }
};

// A tile fetches its share of the panel that comes next, and some of the next block's inputs.
struct Ahead {
  static constexpr Index kWeightLines = PREFETCH * ceil_div(3 * VECTORS_PER_TILE, ROW_BLOCK);
  static constexpr Index kInputLines =
      PREFETCH_INPUT * ceil_div(3 * ROWS_PER_TILE, kLanes* kPanels);

  const char* weights;
  Index stride;
  RunFetcher inputs;

  HONE_INLINE void advance() {
    HONE_UNROLL for (Index i = 0; i < kWeightLines; ++i, weights += stride)
        __builtin_prefetch(weights, 0, 2);
    HONE_UNROLL for (Index i = 0; i < kInputLines; ++i) inputs.advance();
  }
};

// Adds three products with two multiplications. The parts of `x` are a vector apart.
HONE_INLINE void add_triple(Vec& sum, const float* x, Vec w0, Vec w1, Vec w2) {
#if HONE_X86_BITS == 512 && EMBEDS_BROADCASTS
  // On Zen 4 a broadcast into a register takes a turn of the arithmetic units, and these take none.
  Vec left;
  Vec right;
  __asm__ volatile(
      "vaddps %3%{1to16%}, %7, %1\n\tvaddps %4%{1to16%}, %6, %2\n\t"
      "vfmadd231ps %5%{1to16%}, %8, %0\n\tvfmadd231ps %1, %2, %0"
      : "+v"(sum), "=&v"(left), "=&v"(right)
      : "m"(x[0]), "m"(x[kLanes]), "m"(x[2 * kLanes]), "v"(w0), "v"(w1), "v"(w2));
#else
  sum = multiply_add(x[0] + w1, x[kLanes] + w0, multiply_add(splat(x[2 * kLanes]), w2, sum));
#endif
}

// `results` gets the sums, as [row][kPanelColumns].
template <Index Rows, Index Vectors>
__attribute__((noinline)) void multiply(const StagedTile& tile, const float* panel, Index steps,
                                        Ahead& shared, float* results) {
  constexpr Index kWidth = Vectors * kLanes;
  Vec sums[Rows][Vectors];
  HONE_UNROLL for (Index at = 0; at < Rows * Vectors; ++at) sums[at / Vectors][at % Vectors] =
      load(panel + kOffsets * kWidth + at % Vectors * kLanes);
  Ahead ahead = shared;
  const float* weights = panel + kHeadRows * kWidth;
  HONE_ROLLED for (Uint step = 0; step < steps; ++step, weights += 3 * kWidth) {
    ahead.advance();
    const float* x = tile.values + tile.step_at(step);
    __asm__("" : "+r"(x));  // An address with an index would cost each instruction more.
    Vec w[3 * Vectors];
    HONE_UNROLL for (Index i = 0; i < 3 * Vectors; ++i) w[i] = load(weights + i * kLanes);
    HONE_UNROLL for (Index row = 0; row < Rows; ++row) {
      HONE_UNROLL for (Index v = 0; v < Vectors; ++v) add_triple(
          sums[row][v], x + row * tile.kRowStride, w[v], w[Vectors + v], w[2 * Vectors + v]);
    }
  }
  shared.inputs = ahead.inputs;
  HONE_UNROLL for (Index v = 0; v < Vectors; ++v) {
    const Vec scales = load(panel + kScales * kWidth + v * kLanes);
    HONE_UNROLL for (Index row = 0; row < Rows; ++row) {
      store(results + row * kPanelColumns + v * kLanes,
            (sums[row][v] - tile.offsets[row]) * tile.scales[row] * scales);
    }
  }
}

// Gives a row that was not scaled its plain sums.
HONE_INLINE void redo_row(const StagedTile& tile, Index row, const float* panel, Index width,
                          Index steps, float* results) {
  for (Index column = 0; column < width; column += kLanes) {
    const Vec scales = load(panel + kScales * width + column);
    const float* weights = panel + kHeadRows * width + column;
    Vec sums[3] = {};
    for (Index step = 0; step < steps; ++step, weights += 3 * width) {
      HONE_UNROLL for (Index i = 0; i < 3; ++i) sums[i] +=
          tile.at(row, step, i) * (load(weights + i * width) * scales);
    }
    store(results + column, sums[0] + sums[1] + sums[2]);
  }
}

HONE_INLINE bool has_negative_input(const StagedTile& tile, Index row, Index steps) {
  if constexpr (A_TRANSPOSED != 0) {
    Ints is_negative{};
    for (Index at = 0; at < 3 * steps; ++at)
      is_negative |= load(tile.values + at * kLanes) * (at % 3 == 1 ? sign_of(at / 3) : 1) < 0;
    return is_negative[row] != 0;
  }
  for (Index step = 0; step < steps; step += kLanes) {
    const float* parts = tile.values + tile.step_at(step) + row * tile.kRowStride;
    if (lanes_set((load(parts) < 0) | (load(parts + kLanes) * signs_of_chunk() < 0) |
                  (load(parts + 2 * kLanes) < 0)) != 0)
      return true;
  }
  return false;
}

// Redoes the rows that need it. A sum without a negative term is kept from coming out negative.
__attribute__((noinline)) void mend(const StagedTile& tile, Index rows, const float* panel,
                                    Index width, Index steps, float* results) {
  for (Index row = 0; row < rows; ++row, results += kPanelColumns) {
    if (tile.scales[row] < 0) {
      redo_row(tile, row, panel, width, steps, results);
      continue;
    }
    for (Index column = 0; column < width; column += kLanes) {
      const Vec floors = load(panel + kFloors * width + column);
      const Ints is_below = load(results + column) < floors;
      if (lanes_set(is_below) != 0 && !has_negative_input(tile, row, steps))
        store(results + column, is_below ? floors : load(results + column));
    }
  }
}

}  // namespace
