// The matrices of Winograd's minimal filtering, for any back end. With d a run of inputs and g a
// filter, `tile` outputs are  output * ((filter * g) . (input * d)),  where . multiplies by
// element.
#pragma once

#include <cstdint>
#include <vector>

#include "base/enum_names.h"

namespace hone {

// The low-error points are those of Barabasz, Anderson, Soodhalter and Gregg (arXiv 1803.10986).
// The classic ones are 0, 1, -1, 2, -2 and so on. Both sets end with infinity.
enum class PointSet { low_error, classic };
constexpr auto names_of(PointSet) { return words("low_error", "classic"); }

// Row-major. A float holds every entry of `input` and `output` exactly, and an entry of `filter` is
// the double nearest to the exact fraction.
struct WinogradMatrices {
  int64_t tile = 1;
  int64_t taps = 1;
  std::vector<double> input;   // span x span; B transposed in the literature.
  std::vector<double> filter;  // span x taps; G.
  std::vector<double> output;  // tile x span; A transposed.
  int64_t divisor = 1;         // The outputs are yet to be divided by this.

  int64_t span() const { return tile + taps - 1; }
  // Says how many times larger the rounding errors of the worst output are than those of a plain
  // sum, on uncorrelated data.
  double magnification() const;
  // Gives the same for each output of the tile. Those at its ends err most.
  std::vector<double> gains() const;
  // Says for each tap how many times the variance of any output's error grows if the filter has all
  // its weight there, and not evenly spread.
  std::vector<double> tap_variances() const;
};

// The span is at most 14.
WinogradMatrices cook_toom(int64_t tile, int64_t taps, PointSet set);
// This takes the classic points, and a divisor that makes every entry a whole number.
WinogradMatrices whole_cook_toom(int64_t tile, int64_t taps);

}  // namespace hone
