// The matrices of Winograd's minimal filtering, for any back end. With d a run of inputs and g a
// filter, `tile` outputs are  output * ((filter * g) . (input * d)),  where . multiplies by
// element.
#pragma once

#include <cstdint>
#include <vector>

namespace hone {

// Row-major, with span = tile + taps - 1.
struct WinogradMatrices {
  std::vector<double> input;   // span x span; B transposed in the literature.
  std::vector<double> filter;  // span x taps; G.
  std::vector<double> output;  // tile x span; A transposed.
};

// Interpolates at infinity and at the low-error points of Barabasz, Anderson, Soodhalter and Gregg
// (arXiv 1803.10986). The span is 4, 6 or 8.
WinogradMatrices cook_toom(int64_t tile, int64_t taps);

}  // namespace hone
