// Packs a K by N matrix as [panel][step, then offsets][panel width].
#pragma once

#include "kernels/cpu/device/copy.h"
#include "kernels/cpu/device/corrections.h"
#include "kernels/cpu/device/register_tile.h"

namespace {

constexpr Index kPanels = ceil_div(N, kPanelColumns);
constexpr Index kPaddedN = round_up(N, kVectorColumns);
constexpr Index kUnits = units_of(K);
constexpr Index kSteps = words_of(K);
constexpr Index kPaddedSteps = round_up(kSteps, kDepthLanes);
constexpr Index kPanelRows = kPaddedSteps + (kHasOffsets ? 1 : 0);

// This comes after all the steps of a vector of columns, of which the first is `channel`.
HONE_INLINE void finish_columns(Weight* panel, Index width, Index place, Index channel,
                                const Parameters& parameters) {
  pad_steps(panel, width, kSteps, place);
  if constexpr (kHasOffsets)
    pack_offsets(panel + kPaddedSteps * width, panel, width, place, K, channel, parameters);
}

// Packs some steps of a vector of columns, which is `place` columns into its panel.
HONE_INLINE void pack_columns(const Given* b, Weight* panel, Index column, Index place, Range steps,
                              const Parameters& parameters) {
  const Index lanes = columns_at<N>(column);
  const Index width = panel_width<N>(column - place);
  const auto pack = [&](Index step, auto unit) HONE_INLINED {
    store_step(panel, width, step, place,
               pack_words(K - step * kPerWord, column, parameters, unit));
  };
  if constexpr (B_TRANSPOSED != 0) {
    for (Index first = steps.begin * kUnitsPerWord; first < min(steps.end * kUnitsPerWord, kUnits);
         first += kLanes) {
      Uints block[kLanes];
      load_columns<B_PITCH>(b + column * B_PITCH + first, lanes, lanes_at<kUnits>(first), block);
      HONE_UNROLL for (Index at = 0; at < kLanes; at += kUnitsPerWord) {
        if (at >= lanes_at<kUnits>(first)) break;
        pack((first + at) / kUnitsPerWord, [&](Index i) HONE_INLINED { return block[at + i]; });
      }
    }
  } else {
    for (Index step = steps.begin; step < steps.end; ++step) {
      pack(step, [&](Index i) HONE_INLINED {
        return load_units(b + (step * kUnitsPerWord + i) * B_PITCH + column, 0, lanes);
      });
    }
  }
  if (steps.end == kSteps) finish_columns(panel, width, place, column, parameters);
}

// Packs some steps of some panels of one B, the first of them at `packed`.
HONE_INLINE void pack_panels(const Given* b, Weight* packed, Range panels, Range steps,
                             const Parameters& parameters) {
  // B is read along its rows either way.
  constexpr Index kAtOnce = B_TRANSPOSED != 0 ? kSteps : 8 / kUnitsPerWord;
  for (Index begin = steps.begin; begin < steps.end; begin += kAtOnce) {
    for (Index panel = panels.begin; panel < panels.end; ++panel) {
      const Index first = panel * kPanelColumns;
      const Index width = panel_width<N>(first);
      HONE_ROLLED for (Index place = 0; place < width; place += kLanes) {
        pack_columns(b, packed + (panel - panels.begin) * kPanelColumns * kPanelRows, first + place,
                     place, {begin, min(begin + kAtOnce, steps.end)}, parameters);
      }
    }
  }
  if constexpr (!kPairsRows) return;
  for (Index panel = panels.begin; panel < panels.end;
       ++panel, packed += kPanelColumns * kPanelRows) {
    const Index width = panel_width<N>(panel * kPanelColumns);
    for (Index place = 0; place < width; place += kLanes)
      pair_steps(packed + steps.begin * width + place, width, steps.end - steps.begin);
  }
}

}  // namespace
