// How Winograd's algorithm cuts a convolution into patches, on any back end.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/compile/sources.h"
#include "kernels/space/space.h"
#include "kernels/winograd/cook_toom.h"

namespace hone {

// This says whether a back end's kernel takes a stride or a dilation.
enum class Spacing { none, any };

// As Family::refusal, of the shape alone.
std::optional<std::string> winograd_refusal(const Workload& workload, Spacing spacing);

Knob points_knob();

// As Family::saving: that of the usual tile of 4 on a 3x3 filter.
constexpr double kWinogradSaving = 4;

struct Patches {
  // Under the knobs `tile`, `points` and perhaps `shorter`. With `direct_depth` the first of three
  // axes is not transformed. Integers get whole matrices.
  Patches(const Workload& workload, const Config& config, bool direct_depth = false);

  // As Family::expected_error, where each point sums so many products.
  double expected_error(const Workload& workload, int64_t steps) const;
  // Tells for an 8-bit type whether, with any values and zero points, the transformed inputs and
  // filters fit int16, and the outputs can be recovered from int32.
  bool is_exact_in_integers(const Workload& workload) const;
  // Each axis's tile, taps and matrices.
  void add_to(Constants& constants) const;
  // Adds the figures by which a kernel for floats decides which outputs need plain sums.
  void add_guard(const Workload& workload, Constants& constants) const;

  std::vector<WinogradMatrices> along;  // Each of three axes has one.
  int64_t count;
  int64_t points = 1;  // Each patch has so many.
  // A stride parts the inputs and the taps into phases, each a convolution without one. They share
  // the points, but a phase that lacks the last tap has nothing at an axis's last point.
  int64_t phases = 1;
  int64_t products = 1;  // The pairs of a point and a phase that are left.
};

}  // namespace hone
