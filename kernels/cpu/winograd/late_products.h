// The products with filters that are transformed in registers, as they are used. With few patches,
// that costs less than streaming transformed ones from beyond the caches.
//
// A register tile is some patches by a line of points, for one vector of output channels. The
// weights are those of plain_weights.h.
#pragma once

#include "kernels/cpu/device/blocks.h"
#include "kernels/cpu/winograd/plain_weights.h"

namespace {

constexpr Index kTapRowFloats = kSteps * TAPS_W * kLanes;
constexpr Index kPanelFloats = TAPS_H * kTapRowFloats;

using Ahead = Lookahead<ROW_BLOCK * kSpanH>;

void pack_shares(const Given* weights, Weight* packed, const Parameters& parameters, Index part,
                 Index parts) {
  const Range share = share_of(SETS * kSetPanels, part, parts);
  packed += share.begin * kPanelFloats;
  for (Index number = share.begin; number < share.end; ++number) {
    const Panel panel = Panel::numbered(number);
    for (Index vector = 0; vector < kPanelFloats / kLanes; ++vector, packed += kLanes) {
      const Triple at = Triple::numbered(vector, kSteps, TAPS_W);
      store_units(packed,
                  filter_words(weights, parameters, panel.channel(),
                               lanes_at<kSetOut>(panel.column), at.y, at.z * TAPS_W + at.x));
    }
  }
}

// A filter's matrix, with each row divided by its first entry that is not 0. The rest are then
// powers of the point, and the divisor waits for the finished sum.
template <Index Span, Index Taps>
struct Factored {
  explicit constexpr Factored(const Matrix<Span, Taps>& filter) {
    for (Index row = 0; row < Span; ++row) {
      for (Index tap = 0; tap < Taps; ++tap) {
        if (scales[row] == 0) scales[row] = filter.at(row, tap);
        if (scales[row] != 0) powers.entries[row * Taps + tap] = filter.at(row, tap) / scales[row];
      }
    }
  }

  Matrix<Span, Taps> powers = {};
  double scales[Span] = {};
};
constexpr Factored kFilterDown(kAlongHeight.filter);
constexpr Factored kFilterAcross(kAlongWidth.filter);
constexpr auto kPowersAcross = kFilterAcross.powers;

template <Index Rows, Index>
struct LineProducts {
  template <Index Line>
  HONE_INLINE static void of_line(const float* v, const float* weights, Ahead& ahead, float* m) {
    Vec sums[kSpanW][Rows] = {};
#pragma GCC unroll kUnroll
    for (Index step = 0; step < kSteps; ++step, ++v, weights += TAPS_W * kLanes) {
      ahead.template advance<TAPS_H * TAPS_W, kLanes>();
      Vec row[TAPS_W];
      HONE_UNROLL for (Index x = 0; x < TAPS_W; ++x) {
        Vec column[TAPS_H];
        HONE_UNROLL for (Index y = 0; y < TAPS_H; ++y) column[y] =
            load(weights + y * kTapRowFloats + x * kLanes);
        row[x] = weighted_sum(kFilterDown.powers, Line, column);
      }
      for_each_result<kPowersAcross>(row, [&](Index point, Vec filter) HONE_INLINED {
        HONE_UNROLL for (Index patch = 0; patch < Rows; ++patch) {
          const float input = v[(Line * kSpanW + point) * V_POINT_STRIDE + patch * V_PATCH_STRIDE];
          sums[point][patch] = multiply_add(splat(input), filter, sums[point][patch]);
        }
      });
    }
    HONE_UNROLL for (Index point = 0; point < kSpanW; ++point) {
      const auto scale = static_cast<float>(kFilterDown.scales[Line] * kFilterAcross.scales[point]);
      HONE_UNROLL for (Index patch = 0; patch < Rows; ++patch) {
        store(m + (Line * kSpanW + point) * M_POINT_STRIDE + patch * M_PATCH_STRIDE,
              sums[point][patch] * scale);
      }
    }
  }

  __attribute__((noinline)) static void run(const float* v, const float* weights, Ahead ahead,
                                            float* m) {
    count_to<kSpanH>([&](auto line)
                         HONE_INLINED { of_line<decltype(line)::kValue>(v, weights, ahead, m); });
  }
};

HONE_INLINE void multiply_points(const float* v, const float* weights, float* m, Range tiles,
                                 Range panels) {
  const Panel first = Panel::numbered(panels.begin);
  for (Index number = panels.begin; number < panels.end; ++number) {
    const Panel panel = Panel::numbered(number);
    const float* own = weights + number * kPanelFloats;
    for (Index tile = 0; tile < tiles.end - tiles.begin; ++tile) {
      run_tile<LineProducts, kRun, kLanes>(
          (tiles.begin + tile) * kTileRows, 0,
          v + tile * kTileRows * V_PATCH_STRIDE + (panel.set - first.set) * kSetIn, own,
          Ahead::share(own + kPanelFloats, kPanelFloats, tile * kSpanH),
          m + tile * kTileRows * M_PATCH_STRIDE + (panel.channel() - first.channel()));
    }
  }
}

}  // namespace
