// Copies a tile's rows of A into scratch, a block of the depth at a time, scaled and with their
// signs as triples.h has them. A convolution's rows are its windows.
#pragma once

#include "kernels/cpu/device/blocks.h"
#include "kernels/cpu/fast_dot/triples.h"
#if GATHERS_WINDOWS
#include "kernels/cpu/device/convolution.h"
#endif

namespace {

constexpr float kNeedsPlainSums = -1;  // It stands in place of a row's scale.

// The values are [chunk][row][part][step], or for a transposed A [step][part][row].
struct StagedTile {
  static constexpr Index kRowStride = A_TRANSPOSED != 0 ? 1 : kChunk;
  static constexpr Index kChunkStride = (A_TRANSPOSED != 0 ? kLanes : ROWS_PER_TILE) * kChunk;
  static constexpr Index step_at(Index step) {
    return A_TRANSPOSED != 0 ? step * kChunk : step / kLanes * kChunkStride + step % kLanes;
  }

  float scales[kLanes];
  float offsets[kLanes];  // Each is a row's sum of x0 x1.
  float values[ceil_div(DEPTH_BLOCK, kChunk) * kChunkStride];

  HONE_INLINE float at(Index row, Index step, Index part) const {
    return values[step_at(step) + row * kRowStride + part * kLanes];
  }

  // Sets the scales from the rows' sums of squares, and gives the factors that bring the rows to
  // about 1. A row that is not finite, or is very large or very small, stays as it is.
  HONE_INLINE Vec choose_scales(Vec squares, Ints is_zero, Index depth, float ceiling) {
    const Vec mean = squares * (1 / static_cast<float>(depth));
    const Ints is_usual = (mean >= 0x1p-100F) & (mean <= ceiling);
    const Vec scale = power_near_root(mean);
    store(scales, is_usual                                 ? scale
                  : (is_zero & (splat(ceiling) >= 0)) != 0 ? Vec{}
                                                           : splat(kNeedsPlainSums));
    return is_usual ? inverse_of(scale) : splat(1.0F);
  }
};
static_assert(sizeof(StagedTile) == sizeof(float) * TILE_FLOATS);

#if A_TRANSPOSED

// Copies a block of tiles in the order of A's memory. Until scale_tile(), a tile's scales are its
// sums of squares.
template <class RowsOf>
HONE_INLINE void copy_tiles(const float* a, Index depth, StagedTile* tiles, Index count,
                            RowsOf rows_of) {
  for (Index step = 0; step < steps_of(depth); ++step) {
    const Index elements[] = {element_at(step, 0, depth), element_at(step, 1, depth),
                              element_at(step, 2, depth)};
    for (Index i = 0; i < count; ++i) {
      const Range rows = rows_of(i);
      Vec squares = step == 0 ? Vec{} : load(tiles[i].scales);
      HONE_UNROLL for (Index part = 0; part < 3; ++part) {
        const bool is_inside = K % 3 == 0 || elements[part] < depth;
        const Vec values =
            is_inside ? load(a + elements[part] * MOST_ROWS + rows.begin, rows.end - rows.begin)
                      : Vec{};
        squares += values * values;
        store(tiles[i].values + step * kChunk + part * kLanes, values);
      }
      store(tiles[i].scales, squares);
    }
  }
}

HONE_INLINE void scale_tile(StagedTile& tile, Range rows, Index depth, float ceiling) {
  const Vec squares = load(tile.scales);
  // The squares of very small numbers are zero too.
  Ints is_zero = (squares == 0) & (kLaneNumbers < static_cast<int>(rows.end - rows.begin));
  for (Index at = 0; at < 3 * steps_of(depth) && lanes_set(is_zero) != 0; ++at)
    is_zero &= load(tile.values + at * kLanes) == 0;
  const Vec factors = tile.choose_scales(squares, is_zero, depth, ceiling);
  Vec offsets{};
  for (Index step = 0; step < steps_of(depth); ++step) {
    float* parts = tile.values + step * kChunk;
    const Vec first = load(parts) * factors;
    const Vec second = load(parts + kLanes) * (factors * sign_of(step));
    offsets += first * second;
    store(parts, first);
    store(parts + kLanes, second);
    store(parts + 2 * kLanes, load(parts + 2 * kLanes) * factors);
  }
  store(tile.offsets, offsets);
}

#else

// Gives the elements of a row from `first` on: where they lie, or else gathered in `buffer`.
HONE_INLINE const float* run_of(const float* a, [[maybe_unused]] const float* factors, Index row,
                                Index first, [[maybe_unused]] Index depth,
                                [[maybe_unused]] float* buffer) {
#if GATHERS_WINDOWS
  const Line line = Line::numbered(row / OUT_W);
  for (Index at = 0; at < depth;) {
    const Index tap = (first + at) / kGroupIn;
    const Index channel = (first + at) % kGroupIn;
    const Index count = min(depth - at, kGroupIn - channel);
    const bool is_inside = line.reads(tap / FILTER_W) && kWidth.reads(row % OUT_W, tap % FILTER_W);
    const Index pixel = line.image * IN_PIXELS + line.source(tap / FILTER_W) * IN_W +
                        kWidth.source(row % OUT_W, tap % FILTER_W);
    if (is_inside && count == depth) return a + pixel * IN_PITCH + channel;
    // The last vector may overrun, into what is written next or is spare.
    for (Index i = 0; i < count; i += kLanes) {
      store(buffer + at + i,
            is_inside ? load(a + pixel * IN_PITCH + channel + i, min(kLanes, count - i)) : Vec{});
    }
    at += count;
  }
  return buffer;
#elif SCALES_INPUT
  for (Index at = 0; at < depth; at += kLanes) {
    const Index lanes = min(kLanes, depth - at);
    store(buffer + at, load(a + row * IN_PITCH + first + at, lanes) *
                           load(factors + row / ROWS_EACH * K + first + at, lanes));
  }
  return buffer;
#else
  return a + row * IN_PITCH + first;
#endif
}

// Calls visit(chunk, its three parts) for each chunk of a run.
template <class Visit>
HONE_INLINE void for_each_chunk(const float* run, Index depth, Visit visit) {
  Index chunk = 0;
  HONE_ROLLED for (; chunk < depth / kChunk; ++chunk, run += kChunk)
      visit(chunk, load(run), load(run + kLanes), load(run + 2 * kLanes));
  // Only the last block can end in a short chunk.
  constexpr Index kRest = K % kChunk;
  constexpr Index kSteps = steps_of(kRest);
  if (kRest > 0 && depth % kChunk != 0) {
    visit(chunk, load(run, kSteps), load(run + kSteps, min(kSteps, kRest - kSteps)),
          load(run + 2 * kSteps, max(0, kRest - 2 * kSteps)));
  }
}

// Gives the sum of each vector's lanes, in the lane of that vector's number.
template <Index Count = kLanes>
HONE_INLINE Vec sum_each(Vec (&vectors)[kLanes]) {
  if constexpr (Count == 1) {
    return vectors[0];
  } else {
    HONE_UNROLL for (Index i = 0; i < Count / 2; ++i) {
      const Vec other = vectors[i + Count / 2];
      vectors[i] = shuffle<Zip<0>>(vectors[i], other) + shuffle<Zip<1>>(vectors[i], other);
    }
    return sum_each<Count / 2>(vectors);
  }
}

__attribute__((noinline)) void stage_tile(const float* a, const float* factors, Range rows,
                                          Index block, float ceiling, float* buffers,
                                          StagedTile& tile) {
  const Index depth = depth_of(block);
  const Index count = rows.end - rows.begin;
  const float* runs[ROWS_PER_TILE];
  Vec sums[kLanes] = {};
  HONE_ROLLED for (Index i = 0; i < count; ++i) {
    runs[i] =
        run_of(a, factors, rows.begin + i, block * DEPTH_BLOCK, depth, buffers + i * WINDOW_FLOATS);
    Vec squares{};
    for_each_chunk(runs[i], depth, [&](Index, Vec first, Vec second, Vec third) HONE_INLINED {
      squares += first * first + second * second + third * third;
    });
    sums[i] = squares;
  }
  const Vec squares = sum_each(sums);
  Ints is_zero = squares == 0;
  // The squares of very small numbers are zero too.
  for (Uint left = lanes_set(is_zero) & ((1U << count) - 1); left != 0; left &= left - 1) {
    const int i = __builtin_ctz(left);
    for_each_chunk(runs[i], depth, [&](Index, Vec first, Vec second, Vec third) HONE_INLINED {
      if (lanes_set((first != 0) | (second != 0) | (third != 0)) != 0) is_zero[i] = 0;
    });
  }
  float inverses[kLanes];
  store(inverses, tile.choose_scales(squares, is_zero, depth, ceiling));
  HONE_ROLLED for (Index i = 0; i < count; ++i) {
    const Vec factor = splat(inverses[i]);
    const Vec flipping = factor * signs_of_chunk();
    Vec offsets{};
    for_each_chunk(runs[i], depth, [&](Index chunk, Vec first, Vec second, Vec third) HONE_INLINED {
      float* to = tile.values + chunk * tile.kChunkStride + i * kChunk;
      offsets += (first * factor) * (second * flipping);
      store(to, first * factor);
      store(to + kLanes, second * flipping);
      store(to + 2 * kLanes, third * factor);
    });
    sums[i] = offsets;
  }
  store(tile.offsets, sum_each(sums));
}

#endif

}  // namespace
