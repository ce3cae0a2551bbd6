// The products with filters that were transformed beforehand. Those are many times the size of the
// filter, so they are packed in the order of use, [set][panel][point][phase][step][panel width],
// and streamed.
#pragma once

#include "kernels/cpu/device/blocks.h"
#include "kernels/cpu/device/shuffles.h"
#include "kernels/cpu/winograd/plain_weights.h"

namespace {

using Ahead = Lookahead<ROW_BLOCK>;

constexpr Index weights_at(const Panel& panel, Index point) {
  const Index column = panel.set * round_up(kSetOut, kLanes) + panel.column;
  return (column * kProducts.before(kPoints) + kProducts.before(point) * panel.width()) * kSteps;
}

// Floats change their width, and pairs of int16 only their name.
template <class To, class From>
HONE_INLINE void convert(const From& from, To& to) {
  if constexpr (sizeof(To) == sizeof(From)) {
    to = as<To>(from);
  } else {
    to = __builtin_convertvector(from, To);
  }
}

// One phase of a vector of filters.
HONE_INLINE void pack_filters(const Given* weights, Weight* packed, const Parameters& parameters,
                              const Panel& panel, Index column, Index phase_number, Index step) {
  constexpr Index kPlaneTaps = TAPS_H * TAPS_W;
  const Triple phase = Triple::of_phase(phase_number);
  Wide filter[TAPS_D * kPlaneTaps] = {};
  for (Index number = 0; number < TAPS_D * kPlaneTaps; ++number) {
    const Triple tap = Triple::numbered(number, TAPS_H, TAPS_W);
    const Index z = tap.z * STRIDE_D + phase.z + step / kGroupWords;
    const Index y = tap.y * STRIDE_H + phase.y;
    const Index x = tap.x * STRIDE_W + phase.x;
    if (z >= FILTER_D || y >= FILTER_H || x >= FILTER_W) continue;
    const Index own = (z * FILTER_H + y) * FILTER_W + x;
    const Uints taps =
        filter_words(weights, parameters, panel.channel() + column,
                     lanes_at<kSetOut>(panel.column + column), step % kGroupWords, own);
    if constexpr (kFloatSums)
      store_units(packed + plain_at(panel.set, panel.column + column, step % kGroupWords, own),
                  taps);
    convert(as<Words>(taps), filter[number]);
  }
  Wide plane[kPlaneTaps];
  Wide row[TAPS_W];
  Wide value[1];
  for (Index line = 0; line < kSpanD * kSpanH; ++line) {
    if (line % kSpanH == 0) transform_filter<kAlongDepth>(line / kSpanH, filter, plane);
    transform_filter<kAlongHeight>(line % kSpanH, plane, row);
    for (Index j = 0; j < kSpanW; ++j) {
      const PhaseSet phases = kProducts.at(line * kSpanW + j);
      if ((phases >> phase_number & 1) == 0) continue;
      const Index earlier = __builtin_popcountll(phases & ((1ULL << phase_number) - 1));
      transform_filter<kAlongWidth>(j, row, value);
      Words words;
      convert(value[0], words);
      store(packed + weights_at(panel, line * kSpanW + j) +
                (earlier * kSteps + step) * panel.width() + column,
            as<Words>(for_panel(as<Uints>(words))));
    }
  }
}

void pack_shares(const Given* weights, Weight* packed, const Parameters& parameters, Index part,
                 Index parts) {
  const Range share = share_of(SETS * kSetPanels * kFilterPhases * kSteps, part, parts);
  for (Index number = share.begin; number < share.end; ++number) {
    const Triple at = Triple::numbered(number, kFilterPhases, kSteps);
    const Panel panel = Panel::numbered(at.z);
    for (Index column = 0; column < panel.width(); column += kLanes)
      pack_filters(weights, packed, parameters, panel, column, at.y, at.x);
  }
}

// Stores whole vectors. What passes the end of a set is overwritten by the next, or lies in M's
// margin.
template <Index Rows, Index Columns>
struct PointProduct {
  HONE_INLINE static void of_one_group(const Word* v, const Word* u, PhaseSet phases, Ahead ahead,
                                       Word* m) {
    RegisterTile<Rows, Columns> tile;
    for_each_phase(phases, [&](Index phase) HONE_INLINED {
      HONE_ROLLED for (Index tap = 0; tap < kDirectTaps; ++tap, u += kGroupWords * tile.kWidth) {
        tile.template accumulate<V_PATCH_STRIDE, 1>(
            v + phase * V_PHASE_STRIDE + tap * V_PATCH_STRIDE, u, kGroupWords, ahead);
      }
    });
    tile.for_each([&](Sums& sum, Index row, Index column)
                      HONE_INLINED { store(m + row * M_PATCH_STRIDE + column, sum); });
  }

  HONE_INLINE static void add_several_groups(const Word* v, const Word* u, Sums (&sums)[Rows]) {
    count_to<SETS == GROUPS ? 0 : kGroupIn>([&](auto step) HONE_INLINED {
      __asm__ volatile("" : "+r"(v));  // Or the compiler would keep all slots, and spill the sums.
      HONE_UNROLL for (Index slot = 0; slot < Rows + kDirectTaps - 1; ++slot) {
        const Words inputs = Spread<decltype(step)::kValue, kGroupIn, kGroupOut, kSetOut>::from(
            [&](Index window)
                HONE_INLINED { return load(v + slot * V_PATCH_STRIDE + window * kLanes); });
        HONE_UNROLL for (Index tap = max(0, slot - Rows + 1); tap < min(kDirectTaps, slot + 1);
                         ++tap) {
          sums[slot - tap] =
              dot(inputs, load(u + (tap * kGroupIn + step.kValue) * kLanes), sums[slot - tap]);
        }
      }
    });
  }

  HONE_INLINE static void of_several_groups(const Word* v, const Word* u, PhaseSet phases,
                                            Word* m) {
    Sums sums[Rows] = {};
    for_each_phase(phases, [&](Index phase) HONE_INLINED {
      add_several_groups(v + phase * V_PHASE_STRIDE, u, sums);
      u += kSteps * kLanes;
    });
    HONE_UNROLL for (Index row = 0; row < Rows; ++row) store(m + row * M_PATCH_STRIDE, sums[row]);
  }

  __attribute__((noinline)) static void run(const Word* v, const Word* u, PhaseSet phases,
                                            Ahead ahead, Word* m) {
    if constexpr (SETS == GROUPS) {
      of_one_group(v, u, phases, ahead, m);
    } else {
      of_several_groups(v, u, phases, m);
    }
  }
};

HONE_INLINE void multiply_points(const Word* v, const Word* weights, Word* m, Range tiles,
                                 Range panels) {
  const Panel first = Panel::numbered(panels.begin);
  for (Index point = 0; point < kPoints; ++point, v += V_POINT_STRIDE, m += M_POINT_STRIDE) {
    for (Index number = panels.begin; number < panels.end; ++number) {
      const Panel panel = Panel::numbered(number);
      const Word* u = weights + weights_at(panel, point);
      const Index words = weights_at(panel, point + 1) - weights_at(panel, point);
      for (Index tile = tiles.begin; tile < tiles.end; ++tile) {
        const Index slot = slot_of(first_patch(tile)) - slot_of(first_patch(tiles.begin));
        const Index row = first_patch(tile) - first_patch(tiles.begin);
        run_tile<PointProduct, kRun, round_up(kSetOut, kLanes)>(
            tile % kRunTiles * kTileRows, panel.column,
            v + slot * V_PATCH_STRIDE + (panel.set - first.set) * words_of(kSetIn), u,
            kProducts.at(point), Ahead::share(u + words, words, tile - tiles.begin),
            m + row * M_PATCH_STRIDE + (panel.channel() - first.channel()));
      }
    }
  }
}

}  // namespace
