#include "kernels/winograd/patches.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/space/lines.h"
#include "kernels/verify/seeded_reference.h"
#include "schema/ops/conv.h"

namespace hone {
namespace {

// The transforms round about as much as so many more terms of a sum would.
constexpr int64_t kTransformRoundings = 24;

// Counts the taps of the longest phase.
int64_t taps_of(const Axis& axis) { return ceil_div(axis.filter, axis.stride); }

// The most that a matrix can multiply the largest of its inputs by.
double growth(const std::vector<double>& matrix, int64_t columns) {
  double most = 0;
  for (size_t row = 0; row < matrix.size(); row += columns) {
    double sum = 0;
    for (int64_t i = 0; i < columns; ++i) sum += std::abs(matrix[row + i]);
    most = std::max(most, sum);
  }
  return most;
}

}  // namespace

std::optional<std::string> winograd_refusal(const Workload& workload, Spacing spacing) {
  constexpr int64_t kLeastFilter = 3;
  constexpr int64_t kMostTaps = 7;
  constexpr int64_t kMostStride = 4;
  const Conv* conv = workload.as<Conv>();
  const auto suits = [&](const Axis& axis) {
    const bool is_dilated = axis.reach() > axis.filter;
    if (taps_of(axis) > kMostTaps) return false;
    if (spacing == Spacing::none) return axis.stride == 1 && !is_dilated;
    return axis.stride <= (is_dilated ? 1 : kMostStride);
  };
  const auto gains = [](const Axis& axis) {
    return axis.filter >= kLeastFilter && taps_of(axis) > 1;
  };
  if (conv == nullptr || conv->transposed ||
      !std::all_of(conv->axes.begin(), conv->axes.end(), suits) ||
      std::none_of(conv->axes.begin(), conv->axes.end(), gains)) {
    if (spacing == Spacing::none) {
      return fmt::format(
          "a conv with stride=1, dilation=1 and a filter whose longest side is {} to {}",
          kLeastFilter, kMostTaps);
    }
    return fmt::format(
        "a conv with a stride up to {} or a dilation, and a filter whose longest side is at least "
        "{}, over its stride and up to {} times that",
        kMostStride, kLeastFilter, kMostTaps);
  }
  return std::nullopt;
}

Knob points_knob() { return {"points", {name(PointSet::low_error), name(PointSet::classic)}}; }

Patches::Patches(const Workload& workload, const Config& config, bool direct_depth)
    : count(workload.get<Conv>().n) {
  const Conv& conv = workload.get<Conv>();
  const auto set = parse_enum<PointSet>("points", to_text(config.at("points")));
  for (const Axis& axis : conv.in_three_dimensions().axes) {
    const bool is_direct = along.empty() && direct_depth;
    const int64_t taps = is_direct ? 1 : taps_of(axis);
    const int64_t own_phases = is_direct ? 1 : std::min(axis.stride, axis.filter);
    const int64_t apart = taps == 1 ? 1 : axis.dilation;
    const int64_t less =
        along.size() == 1 && config.contains("shorter") ? number(config, "shorter") : 0;
    const int64_t tile = taps == 1 ? 1 : number(config, "tile") - less;
    along.push_back(is_float(workload.dtype.input) ? cook_toom(tile, taps, set)
                                                   : whole_cook_toom(tile, taps));
    const int64_t span = along.back().span();
    points *= span;
    phases *= own_phases;
    products *= (span - 1) * own_phases + (is_direct ? 1 : axis.filter - (taps - 1) * axis.stride);
    count *= apart * ceil_div(ceil_div(conv.out(axis), apart), along.back().tile);
  }
}

double Patches::expected_error(const Workload& workload, int64_t steps) const {
  if (!is_float(workload.dtype.input)) return 0;
  // The factor puts it two or three times above what random data measures.
  double error = 0.8 * 0x1p-24 * std::sqrt(static_cast<double>(steps + kTransformRoundings));
  for (const WinogradMatrices& axis : along) error *= axis.magnification();
  return bound_needed(workload, error);
}

bool Patches::is_exact_in_integers(const Workload& workload) const {
  const auto reach = [&](Element element) {
    return element == Element::s8 && !workload.has_zero_points() ? 128.0 : 255.0;
  };
  double input = reach(workload.dtype.input);
  double filter = reach(workload.dtype.weights);
  double output = input * filter * static_cast<double>(reduction_length(workload));
  for (const WinogradMatrices& axis : along) {
    input *= growth(axis.input, axis.span());
    filter *= growth(axis.filter, axis.taps);
    // The divisor's odd part has an inverse, so only its twos cost range.
    output = std::ldexp(output, std::countr_zero(static_cast<uint64_t>(axis.divisor)));
  }
  return std::max(input, filter) < 0x1p15 && output < 0x1p31;
}

void Patches::add_to(Constants& constants) const {
  for (size_t i = 0; i < along.size(); ++i) {
    const std::string suffix = kAxisSuffixes[i];
    constants.insert({{"TILE" + suffix, along[i].tile},
                      {"TAPS" + suffix, along[i].taps},
                      {"INPUT_MATRIX" + suffix, along[i].input},
                      {"FILTER_MATRIX" + suffix, along[i].filter},
                      {"OUTPUT_MATRIX" + suffix, along[i].output}});
  }
}

// Rounding errors add up like a random walk. With X the largest input of a patch, the error of an
// output has a standard deviation of at most about
//
//   0.3 x 2^-24 x X x its gains x sqrt((n + R) sum(w^2) + (n / 3 + R) sum over the taps of s^2)
//
// Here n is the number of terms in a point's sum, R is TRANSFORM_ROUNDINGS, and s is the sum of a
// tap's weights over the input channels: where those all hold the same image, their errors do not
// cancel. Beside n / 3, s also spans the taps that meet in one sum, if that makes it larger.
//
// The gains are those of a filter that is spread evenly over its taps, but an output errs far more
// through some taps than through others. So in each sum, the tap that would add most by its
// TAP_VARIANCES adds that.
//
// A kernel works out the root when it packs the weights, and divides it by sum(|w|).
void Patches::add_guard(const Workload& workload, Constants& constants) const {
  constexpr double kDeviations = 6;
  constexpr double kHeadroom = 16;
  double most_growth = kHeadroom;
  for (size_t i = 0; i < along.size(); ++i) {
    const WinogradMatrices& axis = along[i];
    constants[std::string("GAINS") + kAxisSuffixes[i]] = axis.gains();
    constants[std::string("TAP_VARIANCES") + kAxisSuffixes[i]] = axis.tap_variances();
    for (const auto& [matrix, columns] : {std::pair{&axis.input, axis.span()},
                                          {&axis.filter, axis.taps},
                                          {&axis.output, axis.span()}})
      most_growth *= std::max(1.0, growth(*matrix, columns));
  }
  const double allowed = default_max_error(workload.out);
  constants.insert({{"GUARDED", 1},
                    {"TRANSFORM_ROUNDINGS", kTransformRoundings},
                    {"EXPOSURE", std::vector{kDeviations * 0.3 * 0x1p-24 / allowed}},
                    {"LARGEST_PRODUCT", std::vector{0x1p127 / most_growth}}});
}

}  // namespace hone
