// Winograd's algorithm adds all the inputs of a patch into each of its outputs, and
// cancels those that the output does not read. What is left of them is their rounding error, or NaN
// if one is not finite. So an output keeps its value only if the largest input in its own window is
// not far below the largest in the patch, and plain_sums.h redoes the others.
//
// The patch's inputs are cut into cells, so that every window holds a whole one. A cell's largest
// input is then a lower bound for the window's, which nearly always settles the question.
//
// Each group is judged by its own inputs. Narrow ones lie side by side in a vector, as a "bundle".
#pragma once

#include "kernels/cpu/device/blocks.h"
#include "kernels/cpu/winograd/plain_weights.h"

namespace {

// What a patch reads along one axis. Its positions count in steps of the dilation.
template <Index Tile>
struct Reach {
  Axis axis;
  Index filter;
  double gains[Tile];  // How much each output magnifies rounding errors.

  constexpr Index cell_length() const { return Tile == 1 ? filter : (filter + 1) / 2; }
  constexpr Index length() const { return (Tile - 1) * axis.stride + filter; }
  constexpr Index cells() const { return ceil_div(length(), cell_length()); }
  constexpr Index cell_of(Index output) const {
    return ceil_div(output * axis.stride, cell_length());
  }
  // The largest among the outputs that rely on a cell.
  constexpr float cell_gain(Index cell, Index outputs) const {
    double most = 0;
    for (Index i = 0; i < outputs; ++i) {
      if (cell_of(i) == cell && gains[i] > most) most = gains[i];
    }
    return static_cast<float>(most);
  }
};
constexpr Reach<TILE_D> kReachD = {kDepth, FILTER_D, {GAINS_D}};
constexpr Reach<TILE_H> kReachH = {kHeight, FILTER_H, {GAINS_H}};
constexpr Reach<TILE_W> kReachW = {kWidth, FILTER_W, {GAINS_W}};
constexpr Index kCells = kReachD.cells() * kReachH.cells() * kReachW.cells();

// Where one patch lies along one axis.
template <const auto& Along>
struct Extent {
  HONE_INLINE Extent(const Cut& cut, Index corner)
      : first(Along.axis.source(corner, 0)),
        inside({first < 0 ? ceil_div(-first, Along.axis.dilation) : 0,
                min(Along.length(), ceil_div(max(0, Along.axis.in - first), Along.axis.dilation))}),
        outputs(cut.outputs(corner)) {}

  HONE_INLINE Range clipped(Index begin, Index count) const {
    return {max(begin, inside.begin), min(begin + count, inside.end)};
  }
  HONE_INLINE Range cell(Index number) const {
    return clipped(number * Along.cell_length(), Along.cell_length());
  }
  HONE_INLINE Range window(Index output) const {
    return clipped(output * Along.axis.stride, Along.filter);
  }
  // Past the end of `range` it repeats the last, which keeps the loops' lengths constant.
  HONE_INLINE Index source(Range range, Index i) const {
    return first + min(range.begin + i, range.end - 1) * Along.axis.dilation;
  }
  HONE_INLINE float cell_gain(Index number) const { return kGains.of[outputs - 1][number]; }

  Index first;
  Range inside;  // The positions that are not padding.
  Index outputs;

 private:
  static constexpr Index kTile = sizeof(Along.gains) / sizeof(double);
  struct Gains {
    constexpr Gains() {
      for (Index at = 0; at < kTile * Along.cells(); ++at)
        of[at % kTile][at / kTile] = Along.cell_gain(at / kTile, at % kTile + 1);
    }
    float of[kTile][Along.cells()] = {};
  };
  static constexpr Gains kGains{};
};

constexpr Index kSetGroups = GROUPS / SETS;
constexpr Index kBundleGroups = clamp(kLanes / kGroupIn, 1, kSetGroups);
// With few channels, the pixels of a line share a vector.
constexpr bool kJoinsPixels =
    GROUPS == 1 && DILATION_W == 1 && 2 * IN_CHANNELS <= kLanes && IN_PITCH == IN_CHANNELS;
constexpr Index kGroupLanes = kJoinsPixels ? kLanes : min(kGroupIn, kLanes);

// Whether each group of the bundle has a lane among `lanes`.
HONE_INLINE bool covers_groups(Uint lanes) {
  constexpr Uint kAll = (1U << kBundleGroups * kGroupLanes) - 1;
  constexpr Uint kLast = kAll / ((1U << kGroupLanes) - 1) << (kGroupLanes - 1);
  // Any other lane of a group carries into its last.
  return ((((lanes & kAll & ~kLast) + (kAll & ~kLast)) | lanes) & kLast) == kLast;
}

// The outputs of one patch and one set that need plain sums: a bit for each, and a word a plane.
struct Verdict {
  unsigned long long planes[TILE_D];
};
static_assert(sizeof(Verdict) == 4 * VERDICT_WORDS && TILE_H * TILE_W <= 64);

class PatchInputs {
 public:
  HONE_INLINE PatchInputs(const Input* input, const Corner& corner)
      : image_(input + corner.image * IN_PIXELS * IN_PITCH),
        d_(kCutD, corner.z),
        h_(kCutH, corner.y),
        w_(kCutW, corner.x) {}

  // Adds the verdict on the bundle that starts at `channel`.
  HONE_INLINE void judge(Index channel, const FilterTraits& traits, Verdict& verdict) const {
    Ints cells[kCells];
    Ints most{};
    for_each_cell([&](Index cell, Index z, Index y, Index x) HONE_INLINED {
      cells[cell] = largest<kReachD.cell_length(), kReachH.cell_length(), kReachW.cell_length()>(
          channel, d_.cell(z), h_.cell(y), w_.cell(x));
      most = larger(most, cells[cell]);
    });
    const bool overflows = lanes_set(most > traits.ceiling) != 0;
    most = largest_of_lanes<kGroupLanes>(most);
    const Vec exposed = as<Vec>(most) * traits.exposure;
    // A window of zeros must fail even where the product underflows.
    const auto reaches = [&](Ints window, float gain) HONE_INLINED {
      return covers_groups(lanes_set(window >= larger(as<Ints>(exposed * gain), (most > 0) & 1)));
    };
    bool is_clean = !overflows;
    for_each_cell([&](Index cell, Index z, Index y, Index x) HONE_INLINED {
      const float gain = d_.cell_gain(z) * h_.cell_gain(y) * w_.cell_gain(x);
      is_clean &= gain == 0 || reaches(cells[cell], gain);
    });
    if (is_clean) return;

    for (Index number = 0; number < TILE_D * TILE_H * TILE_W; ++number) {
      const auto [z, y, x] = Triple::numbered(number, TILE_H, TILE_W);
      if (z >= d_.outputs || y >= h_.outputs || x >= w_.outputs) continue;
      const auto gain = static_cast<float>(kReachD.gains[z] * kReachH.gains[y] * kReachW.gains[x]);
      const Index cell =
          (kReachD.cell_of(z) * kReachH.cells() + kReachH.cell_of(y)) * kReachW.cells() +
          kReachW.cell_of(x);
      if (!overflows && (reaches(cells[cell], gain) || reaches(window(channel, z, y, x), gain)))
        continue;
      verdict.planes[z] |= 1ULL << (y * TILE_W + x);
    }
  }

  __attribute__((noinline)) bool has_negative(Range channels) const {
    Ints negative{};
    for (Index z = 0; z < d_.inside.end - d_.inside.begin; ++z) {
      for (Index y = 0; y < h_.inside.end - h_.inside.begin; ++y) {
        const Input* from = line(d_.source(d_.inside, z), h_.source(h_.inside, y));
        for (Index x = 0; x < w_.inside.end - w_.inside.begin; ++x) {
          const Input* pixel = from + w_.source(w_.inside, x) * IN_PITCH;
          for (Index at = channels.begin; at < channels.end; at += kLanes)
            negative |= load_floats<kInputType>(pixel + at, 0, min(kLanes, channels.end - at)) < 0;
        }
      }
    }
    return lanes_set(negative) != 0;
  }

 private:
  template <class Visit>
  HONE_INLINE static void for_each_cell(Visit visit) {
    Index cell = 0;
    // GCC drops the pragma of a loop with a call in its condition.
    constexpr Index kDeep = kReachD.cells();
    constexpr Index kHigh = kReachH.cells();
    constexpr Index kWide = kReachW.cells();
    HONE_ROLLED for (Index z = 0; z < kDeep; ++z) {
      HONE_ROLLED for (Index y = 0; y < kHigh; ++y) {
        HONE_UNROLL for (Index x = 0; x < kWide; ++x) visit(cell++, z, y, x);
      }
    }
  }

  HONE_INLINE const Input* line(Index z, Index y) const {
    return image_ + (z * IN_H + y) * IN_W * IN_PITCH;
  }

  // Of the inputs in a box, whose sides are at most those given.
  template <Index Deep, Index High, Index Wide>
  HONE_INLINE Ints largest(Index channel, Range z, Range y, Range x) const {
    Ints most{};
    if (z.begin >= z.end || y.begin >= y.end || x.begin >= x.end) return most;
#pragma GCC unroll 2
    for (Index row = 0; row < Deep * High; ++row) {
      const Input* from = line(d_.source(z, row / High), h_.source(y, row % High)) + channel;
      if constexpr (kJoinsPixels) {
        from += w_.source(x, 0) * IN_CHANNELS;
        HONE_UNROLL for (Index at = 0; at < Wide * IN_CHANNELS; at += kLanes) {
          const Index lanes = clamp((x.end - x.begin) * IN_CHANNELS - at, 0, kLanes);
          most = larger(most, magnitude_of(load_floats<kInputType>(from + at, 0, lanes)));
        }
      } else {
#pragma GCC unroll 2
        for (Index i = 0; i < Wide; ++i) {
          most = larger(most, largest_in_run<kInputType, kBundleGroups * kGroupIn>(
                                  from + w_.source(x, i) * IN_PITCH));
        }
      }
    }
    return most;
  }

  __attribute__((noinline)) Ints window(Index channel, Index z, Index y, Index x) const {
    return largest<FILTER_D, FILTER_H, FILTER_W>(channel, d_.window(z), h_.window(y), w_.window(x));
  }

  const Input* image_;
  Extent<kReachD> d_;
  Extent<kReachH> h_;
  Extent<kReachW> w_;
};

// Writes a verdict for each of `sets`. Gives the least that the patch's sums can truly be: where no
// weight and no input is negative, rounding errors must not make a sum so.
__attribute__((noinline)) float judge_patch(const Input* input, const Corner corner, Range sets,
                                            const FilterTraits& traits, Verdict* verdicts) {
  const PatchInputs patch(input, corner);
  for (Index set = sets.begin; set < sets.end; ++set, ++verdicts) {
    *verdicts = {};
    // The last bundle is moved back until it is whole.
    HONE_ROLLED for (Index group = 0; group < kSetGroups; group += kBundleGroups) {
      patch.judge(set * kSetIn + min(group, kSetGroups - kBundleGroups) * kGroupIn, traits,
                  *verdicts);
    }
  }
  const bool is_signed =
      traits.has_negative || patch.has_negative({sets.begin * kSetIn, sets.end * kSetIn});
  return is_signed ? -__builtin_inff() : 0;
}

}  // namespace
