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

}  // namespace

Matrices ImplicitGemm::matrices_of(const Workload& workload, int64_t per_word) {
  const Convolution op(workload);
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

struct ImplicitGemm::Plan : Convolution {
  Plan(const ImplicitGemm& family, const Workload& workload, const Target& target)
      : Convolution(workload),
        element(workload.dtype.input),
        densest(element == Element::b1 ? 32 : 4 / element_bytes(element)),
        per_word(densest != 2                  ? densest
                 : family.widens_first(target) ? 1
                                               : family.halves_per_word_),
        multiplier(family.multiplier(matrices_of(workload, per_word), workload, target)) {}

  // Tells whether a group's channels are whole loads of words as they lie, at this pitch.
  bool is_whole(int64_t load_words, const Pitch& pitch) const {
    return per_word == densest && group_in % (per_word * load_words) == 0 &&
           pitch.is_multiple_of(units_in(load_words));
  }
  bool stages_input(int64_t load_words) const {
    return input_channels_first || !is_whole(load_words, in_pitch);
  }
  bool has_dynamic_kn(const Workload& workload) const {
    return workload.as<Gemm>() != nullptr && workload.weights == Weights::dynamic &&
           !weights_by_output && is_float(element) && per_word == densest;
  }
  int64_t units_in(int64_t words) const { return words * kWordBytes / element_bytes(element); }
  Pitch in_words(const Pitch& pitch) const {
    return {pitch.line / units_in(1), pitch.whole / units_in(1)};
  }

  Element element;
  int64_t densest;
  int64_t per_word;
  std::unique_ptr<Multiplier> multiplier;
};

Space ImplicitGemm::space(const Workload& workload, const Target& target) const {
  const Plan plan(*this, workload, target);
  std::vector<Knob> own;
  if (plan.has_dynamic_kn(workload)) own.push_back(number_knob("transpose_first", {0, 1}));
  return plan.multiplier->space(std::move(own));
}

std::vector<Guess> ImplicitGemm::guesses(const Workload& workload, const Target& target) const {
  const Plan plan(*this, workload, target);
  std::vector<Guess> guesses = fastest(plan.multiplier->guesses(), 4);
  for (Guess& guess : guesses) {
    if (plan.stages_input(4) || (workload.dtype.is_tf32 && !rounds_to_tf32(guess.config)))
      guess.cycles += pass_cycles(3 * tensor_of(workload, Role::input).bytes(), target);
    if (plan.has_dynamic_kn(workload)) guess.config["transpose_first"] = 0;
    if (workload.weights == Weights::dynamic && packs_weights(plan, workload, guess.config))
      guess.cycles += pass_cycles(3 * tensor_of(workload, Role::weights).bytes(), target);
  }
  return guesses;
}

bool ImplicitGemm::packs_weights(const Plan& plan, const Workload& workload,
                                 const Config& config) const {
  if (workload.weights == Weights::constant || workload.has_offsets() || plan.conv.taps() > 1 ||
      (workload.dtype.is_tf32 && !rounds_to_tf32(config)))
    return true;
  if (!plan.has_dynamic_kn(workload)) {
    return !plan.weights_by_output || plan.multiplier->panel_columns(config) > 1 ||
           !plan.is_whole(number(config, "load_words"), plan.weights_pitch);
  }
  const int64_t multiple = kn_multiple(config, plan.per_word);
  return number(config, "transpose_first") != 0 || multiple == 0 || plan.conv.k % multiple != 0 ||
         !plan.weights_pitch.is_multiple_of(multiple);
}

Program ImplicitGemm::generate(const Workload& workload, const Target& target,
                               const Config& config) const {
  const Plan plan(*this, workload, target);
  const Conv& conv = plan.conv;
  const int64_t load_words = number(config, "load_words");
  const int64_t channels = plan.batch * conv.k;
  const int64_t tap_words = plan.multiplier->tap_words(config);
  const int64_t column_words = conv.taps() * tap_words;
  const int64_t batch_words = conv.groups * plan.multiplier->packed_columns(config) * column_words;
  const int64_t weight_words = plan.batch * batch_words;
  const bool has_offsets = workload.has_offsets();
  const bool packs = packs_weights(plan, workload, config);
  const bool stages =
      plan.stages_input(load_words) || (workload.dtype.is_tf32 && !rounds_to_tf32(config));
  const Pitch pixels =
      stages ? Pitch{conv.groups * tap_words, conv.in_pixels() * conv.groups * tap_words}
             : plan.in_words(plan.in_pitch);
  const Pitch columns =
      packs ? Pitch{column_words, batch_words} : plan.in_words(plan.weights_pitch);
  Blueprint blueprint(workload, target, config, plan.per_word);
  Constants& constants = blueprint.constants;
  constants.erase("TRANSPOSE_FIRST");  // Where it changes nothing, the Program is the same.
  constants["READS_KN"] = !packs && !plan.weights_by_output;
  constants.insert({{"HAS_OFFSETS", has_offsets},
                    {"OFFSETS_AT", weight_words},
                    {"STAGES_INPUT", stages},
                    {"PACKS_WEIGHTS", packs},
                    {"PIXEL_WORDS", pixels.line},
                    {"IMAGE_WORDS", pixels.whole},
                    {"COLUMN_WORDS", columns.line},
                    {"BATCH_WORDS", columns.whole},
                    {"INPUT_AT", 0}});
  for (size_t i = 0; i < kAxisSuffixes.size(); ++i)
    constants[std::string("TAP_STEP") + kAxisSuffixes[i]] = tap_step(conv, conv.axes[i]);

  std::string weights = "weights";
  if (packs) {
    const bool in_panels = plan.multiplier->panel_columns(config) > 1;
    weights = blueprint.weights_buffer();
    const int64_t end = weight_words + (has_offsets ? (conv.taps() + 1) * channels : 0);
    if (in_panels) constants["ZEROS_AT"] = round_up(end, 4);
    blueprint.reserve_weights(in_panels ? round_up(end, 4) + tap_words : end);
    blueprint.pack("pack_weights", channels * column_words, {"weights", weights});
    if (has_offsets) blueprint.pack("pack_offsets", channels, {weights, "packed"});
  }
  std::string input = "input";
  if (stages) {
    const int64_t words = plan.batch * conv.n * pixels.whole;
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
