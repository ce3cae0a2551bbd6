#include "kernels/gpu/implicit_gemm.h"

#include <algorithm>
#include <numeric>

#include "kernels/space/number_rules.h"

namespace hone::gpu {
namespace {

constexpr int64_t kMostSplits = 256;

int64_t tap_step(const Conv& conv, const Axis& axis) {
  return conv.transposed ? axis.stride / std::gcd(axis.stride, axis.dilation) : 1;
}

Matrices matrices_of(const Convolution& op, const Workload& workload, int64_t per_word) {
  const Conv& conv = op.conv;
  Matrices matrices{.parts = op.batch * conv.groups,
                    .rows = conv.n,
                    .columns = op.group_out,
                    .tap_words = ceil_div(op.group_in, per_word)};
  for (const Axis& axis : conv.axes) {
    const int64_t phases = conv.transposed ? axis.stride : 1;
    matrices.parts *= std::min(phases, conv.out(axis));
    matrices.rows *= ceil_div(conv.out(axis), phases);
    matrices.taps *= ceil_div(axis.filter, tap_step(conv, axis));
  }
  if (is_float(workload.dtype.input)) {
    matrices.least_split = std::min(
        ceil_div(matrices.taps * matrices.tap_words, longest_chain(workload)), kMostSplits);
  }
  return matrices;
}

}  // namespace

struct ImplicitGemm::Plan : Convolution {
  Plan(const ImplicitGemm& family, const Workload& workload, const Target& target)
      : Convolution(workload),
        element(workload.dtype.input),
        densest(element == Element::b1 ? 32 : 4 / element_bytes(element)),
        per_word(densest == 2 ? family.halves_per_word_ : densest),
        multiplier(family.multiplier(matrices_of(*this, workload, per_word), workload, target)) {}

  // Tells whether a group's channels are whole loads of words as they lie.
  bool is_whole(int64_t load_words) const {
    return per_word == densest && group_in % (per_word * load_words) == 0;
  }
  bool stages_input(int64_t load_words) const {
    return input_channels_first || !is_whole(load_words);
  }

  Element element;
  int64_t densest;
  int64_t per_word;
  std::unique_ptr<Multiplier> multiplier;
};

Space ImplicitGemm::space(const Workload& workload, const Target& target) const {
  return Plan(*this, workload, target).multiplier->space({});
}

std::vector<Guess> ImplicitGemm::guesses(const Workload& workload, const Target& target) const {
  const Plan plan(*this, workload, target);
  std::vector<Guess> guesses = fastest(plan.multiplier->guesses(), 4);
  for (Guess& guess : guesses) {
    if (plan.stages_input(4))
      guess.cycles += pass_cycles(3 * tensor_of(workload, Role::input).bytes(), target);
  }
  return guesses;
}

Program ImplicitGemm::generate(const Workload& workload, const Target& target,
                               const Config& config) const {
  const Plan plan(*this, workload, target);
  const Conv& conv = plan.conv;
  const int64_t load_words = number(config, "load_words");
  const int64_t channels = plan.batch * conv.k;
  const int64_t tap_words = plan.multiplier->tap_words(config);
  const int64_t weight_words =
      plan.batch * conv.groups * plan.multiplier->packed_columns(config) * conv.taps() * tap_words;
  const bool has_offsets = workload.has_offsets();
  const bool in_panels = plan.multiplier->panel_columns(config) > 1;
  Blueprint blueprint(workload, target, config, plan.per_word);
  Constants& constants = blueprint.constants;
  constants.insert({{"HAS_OFFSETS", has_offsets},
                    {"OFFSETS_AT", weight_words},
                    {"STAGES_INPUT", plan.stages_input(load_words)},
                    {"INPUT_AT", 0}});
  for (size_t i = 0; i < kAxisSuffixes.size(); ++i)
    constants[std::string("TAP_STEP") + kAxisSuffixes[i]] = tap_step(conv, conv.axes[i]);

  std::string weights = "weights";
  if (workload.weights == Weights::constant || has_offsets || in_panels ||
      !plan.weights_by_output || conv.taps() > 1 || !plan.is_whole(load_words)) {
    weights = blueprint.weights_buffer();
    const int64_t end = weight_words + (has_offsets ? (conv.taps() + 1) * channels : 0);
    if (in_panels) constants["ZEROS_AT"] = round_up(end, 4);
    blueprint.reserve_weights(in_panels ? round_up(end, 4) + tap_words : end);
    blueprint.pack("pack_weights", channels * conv.taps() * tap_words, {"weights", weights});
    if (has_offsets) blueprint.pack("pack_offsets", channels, {weights, "packed"});
  }
  std::string input = "input";
  if (plan.stages_input(load_words)) {
    const int64_t words = plan.batch * conv.n * conv.in_pixels() * conv.groups * tap_words;
    input = "workspace";
    constants["INPUT_AT"] = blueprint.reserve_workspace(words);
    blueprint.run("stage_input", words / load_words, {"input", input});
  }
  plan.multiplier->launch(config, blueprint.with_output({input, weights}), blueprint);
  const int64_t outputs = tensor_of(workload, Role::output).elements();
  const int64_t splits = number(config, "split_k");
  constants["SUMS_AT"] = blueprint.reserve_workspace(splits > 1 ? splits * outputs : 0);
  if (splits > 1) blueprint.run("add_splits", outputs, blueprint.with_output({}));
  return std::move(blueprint).finish(main_file_);
}

}  // namespace hone::gpu
