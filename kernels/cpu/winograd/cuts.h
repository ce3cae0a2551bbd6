// How the output is cut into patches, and the filter into phases.
//
// With a stride, the inputs and the taps that lie that far apart make a "phase": a convolution
// without a stride, by a shorter filter. The phases' results add up, so to Winograd's algorithm
// they are only more input channels. With a dilation, a patch's pixels lie that far apart.
#pragma once

#include "kernels/cpu/device/convolution.h"
#include "kernels/cpu/winograd/transforms.h"

namespace {

struct Cut {
  Axis axis;
  Index out;
  Index filter;
  Index tile;

  constexpr Index taps() const { return ceil_div(filter, axis.stride); }
  constexpr Index span() const { return tile + taps() - 1; }
  constexpr Index phases() const { return min(axis.stride, filter); }
  // The last point takes only the last tap, which the later phases may lack.
  constexpr Index phases_at(Index point) const {
    return point < span() - 1 ? phases() : filter - (taps() - 1) * axis.stride;
  }

  constexpr Index apart() const { return taps() == 1 ? 1 : axis.dilation; }
  constexpr Index patches() const { return apart() * ceil_div(ceil_div(out, apart()), tile); }
  constexpr Index corner(Index patch) const {
    return patch / apart() * tile * apart() + patch % apart();
  }
  // How many of a patch's outputs exist.
  constexpr Index outputs(Index corner) const {
    return out % (tile * apart()) == 0 ? tile : min(tile, ceil_div(out - corner, apart()));
  }
  // Where a patch's input numbered `i` is, in the first phase.
  constexpr Index source(Index corner, Index i) const {
    return (corner + i * apart()) * axis.stride - axis.pad;
  }
};

constexpr Index kDirectTaps = DIRECT_TAPS;  // Along the depth, if that is not transformed.
constexpr Cut kCutD = {kDepth, OUT_D, FILTER_D / kDirectTaps, TILE_D};
constexpr Cut kCutH = {kHeight, OUT_H, FILTER_H, TILE_H};
constexpr Cut kCutW = {kWidth, OUT_W, FILTER_W, TILE_W};
constexpr Index kPlanePatches = kCutH.patches() * kCutW.patches();
constexpr Index kPatches = IMAGES * kCutD.patches() * kPlanePatches;
constexpr Index kFilterPhases = kCutD.phases() * kCutH.phases() * kCutW.phases();

// A place on the three axes.
struct Triple {
  Index z;
  Index y;
  Index x;

  static constexpr Triple numbered(Index number, Index height, Index width) {
    return {number / (height * width), number / width % height, number % width};
  }
  static constexpr Triple of_phase(Index phase) {
    return numbered(phase, kCutH.phases(), kCutW.phases());
  }
};

// The first output of a patch.
struct Corner {
  Index image;
  Index z;
  Index y;
  Index x;

  // A direct depth runs fastest, through `Planes` planes, so that neighbours share their inputs.
  template <Index Planes = kCutD.patches()>
  static constexpr Corner numbered(Index patch) {
    const Index z = (kDirectTaps > 1 ? patch : patch / kPlanePatches) % Planes;
    const Index at = (kDirectTaps > 1 ? patch / Planes : patch) % kPlanePatches;
    return {patch / (Planes * kPlanePatches), kCutD.corner(z), kCutH.corner(at / kCutW.patches()),
            kCutW.corner(at % kCutW.patches())};
  }
};

using PhaseSet = unsigned long long;  // A bit for each.

// The phases that count at each point. Each such pair is a matrix product.
class Products {
 public:
  constexpr Products() {
    for (Index point = 0; kFilterPhases > 1 && point < kPoints; ++point) {
      const Triple at = Triple::numbered(point, kSpanH, kSpanW);
      for (Index number = 0; number < kFilterPhases; ++number) {
        const Triple phase = Triple::of_phase(number);
        if (phase.z < kCutD.phases_at(at.z) && phase.y < kCutH.phases_at(at.y) &&
            phase.x < kCutW.phases_at(at.x))
          phases_[point] |= 1ULL << number;
      }
      before_[point + 1] = before_[point] + __builtin_popcountll(phases_[point]);
    }
  }

  constexpr PhaseSet at(Index point) const { return kFilterPhases == 1 ? 1 : phases_[point]; }
  constexpr Index before(Index point) const { return kFilterPhases == 1 ? point : before_[point]; }

 private:
  PhaseSet phases_[kPoints] = {};
  Index before_[kPoints + 1] = {};
};
constexpr Products kProducts;

template <class Visit>
HONE_INLINE void for_each_phase(PhaseSet phases, Visit visit) {
  if constexpr (kFilterPhases == 1) return visit(0);
  HONE_ROLLED for (; phases != 0; phases &= phases - 1) visit(__builtin_ctzll(phases));
}

}  // namespace
