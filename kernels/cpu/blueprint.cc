#include "kernels/cpu/blueprint.h"

#include <algorithm>

#include "kernels/compile/sources.h"
#include "kernels/space/number_rules.h"

namespace hone::cpu {
namespace {

constexpr int64_t kLineBytes = Regions::kLineBytes;

enum Packing : int64_t { kOnce, kEachRun, kByFamily };  // As in device/entries.h.

void add_sizes(const Gemm& gemm, Constants& constants) {
  constants.insert({{"IMAGES", gemm.batch},
                    {"IN_CHANNELS", gemm.k},
                    {"IN_PIXELS", gemm.m},
                    {"OUT_PIXELS", gemm.m},
                    {"OUT_CHANNELS", gemm.n},
                    {"IN_PITCH", gemm.in_pitch.empty() ? gemm.k : gemm.in_pitch.back()},
                    {"OUT_PITCH", gemm.out_pitch.empty() ? gemm.n : gemm.out_pitch.back()}});
}

// With one channel or one pixel, the two layouts are the same.
bool transposes_input(const Workload& workload, bool lanes_are_pixels) {
  if (lanes_are_pixels) return false;
  if (const Gemm* gemm = workload.as<Gemm>())
    return gemm->a == StorageA::km && workload.dtype != DataType::f32;
  const Conv& conv = workload.get<Conv>();
  return conv.layout == Layout::nchw && conv.c > 1 && conv.in_pixels() > 1;
}

// Gives the size of an array over the channels in device/parameters.h.
int64_t channel_bytes(const Workload& workload, bool needed) {
  return round_up(needed ? out_channels(workload) * kWordBytes + kLineBytes : 1, kLineBytes);
}

// These are an entry's arguments, in the order of device/parameters.h.
constexpr std::array kEntryArguments = {
    Role::input,        Role::weights,    Role::bias,           Role::residual,
    Role::output,       Role::packed,     Role::workspace,      Role::x_scale,
    Role::x_zero_point, Role::w_scale,    Role::w_zero_point,   Role::y_scale,
    Role::y_zero_point, Role::add_scale,  Role::add_zero_point, Role::min_weight,
    Role::max_weight,   Role::min_bias,   Role::max_bias,       Role::min_data,
    Role::max_data,     Role::min_output, Role::max_output,     Role::factors,
    Role::sizes};

void add_launches(const TaskGrid& tasks, Program& program) {
  const auto is_set = [&](const char* constant) {
    return program.code.constants.at(constant) != Constant(0);
  };
  const std::vector<std::string> arguments = entry_arguments(program.workload, Stage::run);
  program.pack = {{"hone_pack", entry_arguments(program.workload, Stage::pack)}};
  std::vector<Launch>& run = program.run;
  if (is_set("HAS_RANGES")) run.push_back({"hone_apply_ranges", arguments});
  if (is_set("PACKS_ON_EACH_RUN")) run.push_back(tasks.launch("hone_pack_weights", arguments));
  if (is_set("TRANSPOSES_INPUT")) run.push_back(tasks.launch("hone_transpose_input", arguments));
  run.push_back(tasks.launch("hone_run", arguments));
  if (is_set("TRANSPOSES_OUTPUT")) run.push_back(tasks.launch("hone_transpose_output", arguments));
  if (program.code.constants.at("SPLIT_K") != Constant(1))
    run.push_back(tasks.launch("hone_add_parts", arguments));
  if (is_set("SPOILS_CHANNELS")) run.push_back({"hone_spoil_channels", arguments});
}

// Lays the buffers out as device/entries.h draws them.
void lay_out_memory(const Blueprint& blueprint, Program& program) {
  const Workload& workload = program.workload;
  std::map<std::string, Constant>& constants = program.code.constants;
  Packing packing = blueprint.packs_dynamic_weights ? kByFamily : kEachRun;
  if (workload.weights == Weights::constant) packing = kOnce;
  const bool turns_input = transposes_input(workload, blueprint.lanes_are_pixels);
  const bool turns_output = transposes_output(workload, blueprint.lanes_are_pixels);
  const int64_t parameters = parameter_bytes(workload);
  const int64_t scratch = round_up(blueprint.scratch_words * kWordBytes, kLineBytes);
  constants.insert({{"PACKING", packing},
                    {"PACKS_ON_EACH_RUN", packing == kEachRun},
                    {"HAS_RANGES", workload.quant == Quant::minmax},
                    {"LANES_ARE_PIXELS", blueprint.lanes_are_pixels},
                    {"SPLIT_K", blueprint.split_k},
                    {"TRANSPOSES_INPUT", turns_input},
                    {"TRANSPOSES_OUTPUT", turns_output},
                    {"PARAMETER_BYTES", parameters},
                    {"SCRATCH_BYTES", scratch}});

  Regions packed;
  Regions workspace;
  if (packing != kByFamily) {
    (packing == kOnce ? packed : workspace)
        .take(blueprint.weight_words * blueprint.arithmetic.weight_bytes);
  }
  constants["PARAMETERS_AT"] = packed.take(parameters);
  constants["BIAS_AT"] =
      workspace.take(workload.quant == Quant::minmax ? channel_bytes(workload, true) : 0);
  if (turns_input) constants["INPUT_AT"] = workspace.take(tensor_of(workload, Role::input).bytes());
  if (turns_output || blueprint.split_k > 1) {
    constants["OUTPUT_AT"] = workspace.take(
        blueprint.split_k * tensor_of(workload, Role::output).elements() * kWordBytes);
  }
  constants["SCRATCH_AT"] = workspace.take(scratch * blueprint.tasks.threads());
  add_buffers(program, packed.bytes(), workspace.bytes());
}

}  // namespace

std::vector<std::string> entry_arguments(const Workload& workload, Stage stage) {
  return arguments_for(workload, kEntryArguments, stage);
}

int64_t parameter_bytes(const Workload& workload) {
  return kLineBytes + channel_bytes(workload, workload.epilogue.bias) +
         channel_bytes(workload, workload.has_scales()) +
         channel_bytes(workload, workload.has_zero_points()) +
         channel_bytes(workload, spoils_channels(workload));
}

void add_arithmetic(const Arithmetic& arithmetic, const Target& target, Constants& constants) {
  constants.insert({{"LANES", isa_named(target.isa).lanes},
                    {"PRODUCT", static_cast<int64_t>(arithmetic.product)},
                    {"DEPTH_LANES", arithmetic.depth_lanes},
                    {"PER_WORD", arithmetic.per_word},
                    {"WEIGHT_BYTES", arithmetic.weight_bytes},
                    {"SIGNED_BYTES", arithmetic.signed_bytes},
                    {"PAIRS_ROWS", arithmetic.pairs_rows},
                    {"HALF_CHAIN", kHalfChain},
                    {"HAS_OFFSETS", arithmetic.has_offsets}});
}

Program make_program(const Workload& workload, const Target& target, Blueprint blueprint) {
  const Arithmetic& arithmetic = blueprint.arithmetic;
  Program program{
      .code = code_of(blueprint.main_file, std::move(blueprint.constants), arithmetic.features),
      .workload = workload};
  Constants& constants = program.code.constants;
  add_arithmetic(arithmetic, target, constants);
  if (const Conv* conv = workload.as<Conv>()) {
    add_shape(blueprint.shape.value_or(*conv), constants);
    constants.insert({{"CHANNELS_FIRST", conv->out_layout() == Layout::nchw},
                      {"IN_PITCH", conv->input_pitch()},
                      {"OUT_PITCH", conv->output_pitch()}});
  } else {
    add_sizes(workload.get<Gemm>(), constants);
  }
  add_types(workload, constants);
  add_knobs(blueprint.tiling.config(), constants);
  blueprint.tasks.add_to(constants);
  lay_out_memory(blueprint, program);
  add_launches(blueprint.tasks, program);
  return program;
}

std::optional<Gemm> as_gemm(const Workload& workload) {
  const Conv* conv = workload.as<Conv>();
  if (conv == nullptr) return workload.get<Gemm>();
  const auto is_plain = [](const Axis& axis) {
    return axis.filter == 1 && axis.pad_before + axis.pad_after == 0;
  };
  if (conv->transposed || conv->groups > 1 || !std::ranges::all_of(conv->axes, is_plain))
    return std::nullopt;
  Gemm gemm{.m = conv->n * conv->out_pixels(),
            .n = conv->k,
            .k = conv->c,
            .b = StorageB::nk,
            .in_pitch = {conv->input_pitch()},
            .out_pitch = {conv->output_pitch()}};
  gemm.drop_dense_pitches();
  return gemm;
}

Knob depth_knob(const Workload& workload, int64_t least, int64_t words, int64_t taps) {
  const bool cuts = is_float(workload.dtype.input) &&
                    (workload.out == Element::f32 || transposes_output(workload));
  if (!cuts) return number_knob("depth_block", {words});
  return cut_depth_knob(workload, least, words, taps);
}

Knob cut_depth_knob(const Workload& workload, int64_t least, int64_t words, int64_t taps) {
  // The blocks' sums make a chain too.
  const int64_t chain = longest_chain(workload);
  return number_knob("depth_block", ladder(std::max(least, ceil_div(2 * words, chain)),
                                           std::clamp<int64_t>(chain / taps, 1, words)));
}

bool transposes_output(const Workload& workload, bool lanes_are_pixels) {
  if (const Gemm* gemm = workload.as<Gemm>()) return lanes_are_pixels && gemm->m > 1 && gemm->n > 1;
  const Conv& conv = workload.get<Conv>();
  return (conv.out_layout() == Layout::nchw) != lanes_are_pixels && conv.k > 1 &&
         conv.out_pixels() > 1;
}

double transpose_cycles(const Workload& workload, const Tiling& tiling, bool lanes_are_pixels) {
  double cycles = 0;
  for (const auto& [role, transposes] :
       {std::pair{Role::input, transposes_input(workload, lanes_are_pixels)},
        {Role::output, transposes_output(workload, lanes_are_pixels)}}) {
    if (!transposes) continue;
    cycles += 0.6 * static_cast<double>(tensor_of(workload, role).elements()) /
                  static_cast<double>(tiling.threads()) +
              fork_cycles(tiling);
  }
  return cycles;
}

}  // namespace hone::cpu
