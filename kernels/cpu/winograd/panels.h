// The rows and the columns of each point's matrix product.
#pragma once

#include "kernels/cpu/device/register_tile.h"
#include "kernels/cpu/winograd/cuts.h"

namespace {

constexpr Index kSetIn = IN_CHANNELS / SETS;
constexpr Index kSetOut = OUT_CHANNELS / SETS;
constexpr Index kSetPanels = ceil_div(kSetOut, kPanelColumns);
constexpr Index kSteps = kDirectTaps * kGroupWords;
constexpr Index kRun = kDirectTaps > 1 ? OUT_D : kPatches;
constexpr Index kRunSlots = kRun + kDirectTaps - 1;
constexpr Index kRunTiles = ceil_div(kRun, kTileRows);

constexpr Index first_patch(Index tile) {
  return tile / kRunTiles * kRun + tile % kRunTiles * kTileRows;
}
constexpr Index slot_of(Index patch) { return patch / kRun * kRunSlots + patch % kRun; }

struct Panel {
  Index set;
  Index column;  // In the set.

  static constexpr Panel numbered(Index panel) {
    return {panel / kSetPanels, panel % kSetPanels * kPanelColumns};
  }
  constexpr Index channel() const { return set * kSetOut + column; }
  constexpr Index width() const { return panel_width<kSetOut>(column); }
};

}  // namespace
