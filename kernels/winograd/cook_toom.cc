#include "kernels/winograd/cook_toom.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <tuple>

#include "base/error.h"

namespace hone {
namespace {

// The fraction p / q; infinity is 1 / 0. Polynomials are taken as homogeneous in p and q, so that
// all arithmetic is on integers and exact, until each entry's one division.
struct Point {
  int64_t p;
  int64_t q;
};
using Integers = std::vector<int64_t>;

// A span takes the first few.
constexpr std::array<Point, 13> kLowErrorPoints = {{{0, 1},
                                                    {1, 1},
                                                    {-1, 1},
                                                    {1, 2},
                                                    {-2, 1},
                                                    {2, 1},
                                                    {-1, 2},
                                                    {-1, 4},
                                                    {4, 1},
                                                    {3, 4},
                                                    {-4, 3},
                                                    {1, 4},
                                                    {-4, 1}}};

std::vector<Point> points_for(int64_t span, PointSet set) {
  if (span > std::ssize(kLowErrorPoints) + 1)
    fail("there are no interpolation points for a Winograd span of {}", span);
  std::vector<Point> points;
  points.reserve(span);
  for (int64_t i = 0; i < span - 1; ++i) {
    points.push_back(set == PointSet::low_error ? kLowErrorPoints[i]
                                                : Point{i % 2 == 0 ? -i / 2 : i / 2 + 1, 1});
  }
  // Opposite points go side by side, which lets kernels share half of their work.
  std::sort(points.begin(), points.end(), [](Point a, Point b) {
    return std::pair(std::abs(a.p) * b.q, b.p) < std::pair(std::abs(b.p) * a.q, a.p);
  });
  points.push_back({1, 0});
  return points;
}

// Gives what each of `count` coefficients, lowest power first, counts for in a polynomial's value.
Integers powers_of(Point point, int64_t count) {
  Integers powers(count, 1);
  for (int64_t power = 0; power < count; ++power) {
    for (int64_t i = 1; i < count; ++i) powers[power] *= i <= power ? point.p : point.q;
  }
  return powers;
}

// The polynomial that is zero at all points but one: Lagrange's, without its denominator.
Integers zero_except_at(const std::vector<Point>& points, size_t own) {
  Integers coefficients = {1};
  for (size_t i = 0; i < points.size(); ++i) {
    if (i == own) continue;
    Integers product(coefficients.size() + 1);
    for (size_t power = 0; power < coefficients.size(); ++power) {
      product[power] -= points[i].p * coefficients[power];
      product[power + 1] += points[i].q * coefficients[power];
    }
    coefficients = product;
  }
  return coefficients;
}

// The power of two, with a sign, that brings the first entry that is not 0 to 1, or just above.
// Dividing by it is exact, and a factor of 1 saves the kernel a multiplication.
template <class Iterator>
double unit_of(Iterator begin, Iterator end) {
  const auto first =
      static_cast<double>(*std::find_if(begin, end, [](int64_t entry) { return entry != 0; }));
  return std::copysign(std::ldexp(1.0, std::ilogb(first)), first);
}

double squared_length(const std::vector<double>& matrix, int64_t row, int64_t columns) {
  const auto begin = matrix.begin() + row * columns;
  return std::inner_product(begin, begin + columns, begin, 0.0);
}

}  // namespace

std::vector<double> WinogradMatrices::gains() const {
  std::vector<double> each(tile);
  for (int64_t i = 0; i < span(); ++i) {
    const double inputs = squared_length(input, i, span());
    const double filters = squared_length(filter, i, taps);
    for (int64_t row = 0; row < tile; ++row)
      each[row] += std::pow(output[row * span() + i], 2) * inputs * filters;
  }
  for (double& variance : each) variance = std::sqrt(variance / static_cast<double>(taps));
  return each;
}

std::vector<double> WinogradMatrices::tap_variances() const {
  const std::vector<double> usual = gains();
  std::vector<double> most(taps);
  for (int64_t row = 0; row < tile; ++row) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      double variance = 0;
      for (int64_t i = 0; i < span(); ++i) {
        variance += std::pow(output[row * span() + i] * filter[i * taps + tap], 2) *
                    squared_length(input, i, span());
      }
      most[tap] = std::max(most[tap], variance / std::pow(usual[row], 2));
    }
  }
  return most;
}

double WinogradMatrices::magnification() const { return std::ranges::max(gains()); }

namespace {

WinogradMatrices derive(int64_t tile, int64_t taps, PointSet set) {
  WinogradMatrices matrices{tile, taps};
  const int64_t span = matrices.span();
  const std::vector<Point> points = points_for(span, set);
  matrices.output.resize(tile * span);
  for (int64_t i = 0; i < span; ++i) {
    const Integers basis = zero_except_at(points, i);
    const double basis_unit = unit_of(basis.rbegin(), basis.rend());
    for (const int64_t entry : basis)
      matrices.input.push_back(static_cast<double>(entry) / basis_unit);

    const Integers powers = powers_of(points[i], tile);
    const double power_unit = unit_of(powers.begin(), powers.end());
    for (int64_t row = 0; row < tile; ++row)
      matrices.output[row * span + i] = static_cast<double>(powers[row]) / power_unit;

    // The denominator goes to the filter, which is transformed in float64.
    const int64_t denominator = std::inner_product(basis.begin(), basis.end(),
                                                   powers_of(points[i], span).begin(), int64_t{0});
    for (const int64_t entry : powers_of(points[i], taps)) {
      matrices.filter.push_back(static_cast<double>(entry) / static_cast<double>(denominator) *
                                basis_unit * power_unit);
    }
  }
  return matrices;
}

}  // namespace

// One lookup asks for the same few many times.
WinogradMatrices cook_toom(int64_t tile, int64_t taps, PointSet set) {
  thread_local std::map<std::tuple<int64_t, int64_t, PointSet>, WinogradMatrices> known;
  const auto found = known.find({tile, taps, set});
  return found != known.end() ? found->second : known[{tile, taps, set}] = derive(tile, taps, set);
}

WinogradMatrices whole_cook_toom(int64_t tile, int64_t taps) {
  WinogradMatrices matrices = cook_toom(tile, taps, PointSet::classic);
  const int64_t span = matrices.span();
  // A filter's row is a point's powers, the first of them 1, over a denominator.
  Integers denominators;
  for (int64_t i = 0; i < span; ++i) {
    double* row = &matrices.filter[i * taps];
    const double unit = *std::find_if(row, row + taps, [](double entry) { return entry != 0; });
    for (int64_t tap = 0; tap < taps; ++tap) row[tap] = std::round(row[tap] / unit);
    denominators.push_back(std::llround(1 / unit));
    matrices.divisor = std::lcm(matrices.divisor, denominators.back());
  }
  for (int64_t at = 0; at < tile * span; ++at) {
    const int64_t factor = matrices.divisor / denominators[at % span];
    matrices.output[at] *= static_cast<double>(factor);
  }
  return matrices;
}

}  // namespace hone
