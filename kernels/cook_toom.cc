#include "kernels/cook_toom.h"

#include <cmath>

#include "base/error.h"

namespace hone {
namespace {

// All are powers of two, so the arithmetic below is exact but for the filter matrix's one division.
// Opposite points are adjacent, which lets kernels share half of their work.
std::vector<double> points_for(int64_t span) {
  if (span == 4) return {0, 1, -1};
  if (span == 6) return {0, 1, -1, 0.5, -2};
  if (span == 8) return {0, 1, -1, 0.5, -0.5, 2, -2};
  fail("there are no interpolation points for a Winograd span of {}", span);
}

// The coefficients, lowest power first, of the product of (x - p) over the points but one.
std::vector<double> product_without(const std::vector<double>& points, size_t left_out) {
  std::vector<double> coefficients(points.size() + 1, 0);
  coefficients[0] = 1;
  for (size_t i = 0; i < points.size(); ++i) {
    if (i == left_out) continue;
    for (size_t power = points.size(); power > 0; --power) {
      coefficients[power] = coefficients[power - 1] - points[i] * coefficients[power];
    }
    coefficients[0] *= -points[i];
  }
  return coefficients;
}

// 1, p, p^2 and so on for point `index`; at infinity only the highest power counts.
double power_of(const std::vector<double>& points, size_t index, int64_t power, int64_t powers) {
  if (index == points.size()) return power == powers - 1 ? 1 : 0;
  return std::pow(points[index], static_cast<double>(power));
}

}  // namespace

WinogradMatrices cook_toom(int64_t tile, int64_t taps) {
  const std::vector<double> points = points_for(tile + taps - 1);
  WinogradMatrices matrices;
  for (size_t i = 0; i <= points.size(); ++i) {
    // Lagrange's basis polynomial goes to the input, and its denominator to the filter, which is
    // transformed ahead and in float64.
    const std::vector<double> basis = product_without(points, i);
    matrices.input.insert(matrices.input.end(), basis.begin(), basis.end());
    double denominator = 1;
    for (size_t other = 0; i < points.size() && other < points.size(); ++other) {
      if (other != i) denominator *= points[i] - points[other];
    }
    for (int64_t tap = 0; tap < taps; ++tap) {
      matrices.filter.push_back(power_of(points, i, tap, taps) / denominator);
    }
  }
  for (int64_t row = 0; row < tile; ++row) {
    for (size_t i = 0; i <= points.size(); ++i) {
      matrices.output.push_back(power_of(points, i, row, tile));
    }
  }
  return matrices;
}

}  // namespace hone
