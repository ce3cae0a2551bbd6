#include "kernels/patches.h"

#include <algorithm>
#include <cmath>

#include "kernels/lines.h"
#include "kernels/test_case.h"

namespace hone {
namespace {

// Of the longest phase.
int64_t taps_of(const Axis& axis) { return ceil_div(axis.filter, axis.stride); }

}  // namespace

std::optional<std::string> winograd_refusal(const Workload& workload, Spacing spacing) {
  constexpr int64_t kLeastFilter = 3;
  constexpr int64_t kMostTaps = 7;
  constexpr int64_t kMostStride = 4;
  const Conv* conv = workload.conv();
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
  if (!is_float(input_element(workload.dtype))) return "dtype=f32, f16 or bf16";
  return std::nullopt;
}

Knob points_knob() { return {"points", {name(PointSet::low_error), name(PointSet::classic)}}; }

Patches::Patches(const Conv& conv, const Config& config, bool direct_depth) : count(conv.n) {
  const auto set = parse_enum<PointSet>("points", to_text(config.at("points")));
  for (const Axis& axis : conv.in_three_dimensions().axes) {
    const bool is_direct = along.empty() && direct_depth;
    const int64_t taps = is_direct ? 1 : taps_of(axis);
    const int64_t own_phases = is_direct ? 1 : std::min(axis.stride, axis.filter);
    const int64_t apart = taps == 1 ? 1 : axis.dilation;
    const int64_t less =
        along.size() == 1 && config.contains("shorter") ? number(config, "shorter") : 0;
    along.push_back(cook_toom(taps == 1 ? 1 : number(config, "tile") - less, taps, set));
    const int64_t span = along.back().span();
    points *= span;
    phases *= own_phases;
    products *= (span - 1) * own_phases + (is_direct ? 1 : axis.filter - (taps - 1) * axis.stride);
    count *= apart * ceil_div(ceil_div(conv.out(axis), apart), along.back().tile);
  }
}

double Patches::expected_error(const Workload& workload, int64_t steps) const {
  // The factor puts it two or three times above what random data measures.
  double error = 0.8 * 0x1p-24 * std::sqrt(static_cast<double>(steps + 24));
  for (const WinogradMatrices& axis : along) error *= axis.magnification();
  return bound_needed(workload, error);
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

}  // namespace hone
