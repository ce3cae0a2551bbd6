// How Winograd's algorithm cuts a convolution into patches, on any back end.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/cook_toom.h"
#include "kernels/sources.h"
#include "kernels/space.h"

namespace hone {

// As Family::refusal.
std::optional<std::string> winograd_refusal(const Workload& workload);

Knob points_knob();

// As Family::saving: that of the usual tile of 4 on a 3x3 filter.
constexpr double kWinogradSaving = 4;

struct Patches {
  // Under the knobs `tile` and `points`. With `direct_depth` the first of three axes is not
  // transformed.
  Patches(const Conv& conv, const Config& config, bool direct_depth = false);

  // As Family::expected_error, where each point sums so many products.
  double expected_error(const Workload& workload, int64_t steps) const;
  // Each axis's tile, taps and matrices.
  void add_to(Constants& constants) const;

  std::vector<WinogradMatrices> along;  // For each of three axes.
  int64_t count;
  int64_t points = 1;  // Of each.
};

}  // namespace hone
