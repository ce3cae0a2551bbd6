#include "kernels/gpu/winograd/family.h"

#include <algorithm>

#include "kernels/winograd/patches.h"

namespace hone::gpu {
namespace {

constexpr int64_t kTraits = 3;    // This is as in guard.h.
constexpr int64_t kMostSpan = 8;  // A thread holds a plane of points in its registers.

std::vector<int64_t> tiles_of(const Conv& conv) {
  std::vector<int64_t> tiles;
  const int64_t filter = std::ranges::max(conv.axes, {}, &Axis::filter).filter;
  for (int64_t tile = 2; tile + filter - 1 <= kMostSpan; ++tile) tiles.push_back(tile);
  return tiles;
}

// A convolution as device.cc sees it, under the knobs that are Winograd's own.
struct WinogradPlan : Convolution {
  WinogradPlan(const Winograd& family, const Workload& workload, const Target& target,
               const Config& config)
      : Convolution(workload),
        patches(workload, config),
        multiplier(family.multiplier({.parts = patches.points * conv.groups,
                                      .rows = patches.count,
                                      .columns = group_out,
                                      .tap_words = group_in,
                                      .splits = false},
                                     workload, target)) {}

  Patches patches;
  std::unique_ptr<Multiplier> multiplier;
};

Config with_tile(int64_t tile) { return {{"tile", tile}, {"points", name(PointSet::low_error)}}; }

}  // namespace

std::optional<std::string> Winograd::refusal(const Workload& workload, const Target&) const {
  if (auto needed = winograd_refusal(workload, Spacing::none)) return needed;
  if (!is_float(workload.dtype.input) || workload.dtype.is_tf32) return "dtype=f32, f16 or bf16";
  return std::nullopt;
}

// The smallest tile has the most patches.
Space Winograd::space(const Workload& workload, const Target& target) const {
  return WinogradPlan(*this, workload, target, with_tile(2))
      .multiplier->space({number_knob("tile", tiles_of(workload.get<Conv>())), points_knob()});
}

std::vector<Guess> Winograd::guesses(const Workload& workload, const Target& target) const {
  std::vector<Guess> guesses;
  for (const int64_t tile : tiles_of(workload.get<Conv>())) {
    const WinogradPlan plan(*this, workload, target, with_tile(tile));
    Guess& guess = guesses.emplace_back(fastest(plan.multiplier->guesses(), 1).at(0));
    guess.config.merge(with_tile(tile));
    // A thread reads a plane of points for each plane along the depth, and writes one.
    const int64_t bytes =
        plan.patches.points * plan.patches.count * 4 * (1 + plan.patches.along[0].span());
    guess.cycles +=
        pass_cycles(bytes * plan.conv.c, target) + pass_cycles(bytes * plan.conv.k, target);
    if (plan.patches.points > roomy_points_ * plan.patches.along[0].span()) guess.cycles *= 2;
    if (workload.weights == Weights::dynamic)
      guess.cycles += pass_cycles(plan.patches.points * plan.conv.k * plan.group_in * 16, target);
  }
  return guesses;
}

double Winograd::expected_error(const Workload& workload, const Target& target,
                                const Config& config) const {
  const WinogradPlan plan(*this, workload, target, config);
  return plan.patches.expected_error(workload, plan.group_in);
}

Program Winograd::generate(const Workload& workload, const Target& target,
                           const Config& config) const {
  const WinogradPlan plan(*this, workload, target, config);
  const Conv& conv = plan.conv;
  const Patches& patches = plan.patches;
  const int64_t words = plan.multiplier->tap_words(config);
  const int64_t planes = patches.along[0].span();
  Blueprint blueprint(workload, target, config, 1);
  patches.add_to(blueprint.constants);
  const std::string weights = blueprint.weights_buffer();
  blueprint.reserve_weights(patches.points * conv.groups * plan.multiplier->packed_columns(config) *
                            words);
  blueprint.constants["INPUT_AT"] =
      blueprint.reserve_workspace(patches.points * conv.groups * patches.count * words);
  blueprint.constants["SUMS_AT"] =
      blueprint.reserve_workspace(patches.points * patches.count * conv.k);
  const int64_t pixels = conv.n * conv.in_pixels() * conv.groups;
  const int64_t output_planes = patches.count * patches.along[0].tile;
  patches.add_guard(workload, blueprint.constants);
  blueprint.constants.insert(
      {{"PLAIN_AT", blueprint.extend_weights(conv.taps() * plan.group_in * conv.k)},
       {"FILTERS_AT", blueprint.extend_weights(kTraits * conv.k)},
       {"TRAITS_AT", blueprint.reserve_workspace(kTraits * conv.groups)},
       {"PIXELS_AT", blueprint.reserve_workspace(pixels)},
       {"VERDICTS_AT", blueprint.reserve_workspace(2 * output_planes * conv.groups)}});
  blueprint.pack("pack_weights", planes * conv.k * words, {"weights", weights});
  blueprint.pack("survey_filters", conv.k, {weights});
  blueprint.run("measure_pixels", pixels, {"input", weights, "workspace"});
  blueprint.run("transform_inputs", patches.count * planes * conv.groups * words,
                {"input", "workspace"});
  plan.multiplier->launch(config, {"workspace", weights}, blueprint);
  // At worst its plain sums have all of the workload's products, which a watchdog must allow for.
  blueprint.run(blueprint.for_items("transform_outputs", output_planes * conv.k,
                                    blueprint.with_output({"input", weights})));
  return std::move(blueprint).finish(main_file_);
}

}  // namespace hone::gpu
