#include "kernels/cpu/blueprint.h"

#include <algorithm>

#include "kernels/number_rules.h"
#include "kernels/sources.h"

namespace hone::cpu {
namespace {

constexpr int64_t kLineBytes = Regions::kLineBytes;

enum Packing : int64_t { kOnce, kEachRun, kByFamily };  // As in device/entries.h.

void add_sizes(const Gemm& gemm, Constants& constants) {
  constants.insert({{"IMAGES", gemm.batch},
                    {"IN_CHANNELS", gemm.k},
                    {"IN_PIXELS", gemm.m},
                    {"OUT_CHANNELS", gemm.n}});
}

// With one channel or one pixel, the two layouts are the same.
bool transposes_input(const Workload& workload) {
  if (const Gemm* gemm = workload.gemm())
    return gemm->a == StorageA::km && workload.dtype != DataType::f32;
  const Conv& conv = *workload.conv();
  return conv.layout == Layout::nchw && conv.c > 1 && conv.in_pixels() > 1;
}

bool transposes_output(const Workload& workload) {
  const Conv* conv = workload.conv();
  return conv != nullptr && conv->layout == Layout::nchw && conv->k > 1 && conv->out_pixels() > 1;
}

// Of an array over the channels in device/parameters.h.
int64_t channel_bytes(const Workload& workload, bool needed) {
  return round_up(needed ? workload.out_channels() * kWordBytes + kLineBytes : 1, kLineBytes);
}

// An entry's arguments are in the order of Role.
void add_buffers_and_launches(Program& program, int64_t packed_bytes, int64_t workspace_bytes) {
  add_buffers(program, packed_bytes, workspace_bytes);
  program.pack = {{"hone_pack"}};
  program.run = {{"hone_run"}};
  for (const Buffer& buffer : program.buffers) {
    const auto pass_to = [&](Launch& launch) {
      const auto at = static_cast<size_t>(buffer.role);
      launch.arguments.resize(std::max(launch.arguments.size(), at + 1));
      launch.arguments[at] = buffer.name;
    };
    const bool constant = is_constant(buffer.role, program.workload);
    if (constant || buffer.role == Role::packed) pass_to(program.pack[0]);
    if (!constant) pass_to(program.run[0]);
  }
}

// As device/entries.h draws it.
void lay_out_memory(const Blueprint& blueprint, Program& program) {
  const Workload& workload = program.workload;
  std::map<std::string, Constant>& constants = program.code.constants;
  Packing packing = blueprint.packs_dynamic_weights ? kByFamily : kEachRun;
  if (workload.weights == Weights::constant) packing = kOnce;
  const bool turns_input = !blueprint.planar && transposes_input(workload);
  const bool turns_output = !blueprint.planar && transposes_output(workload);
  const int64_t parameters = kLineBytes + channel_bytes(workload, workload.epilogue.bias) +
                             channel_bytes(workload, workload.has_scales()) +
                             channel_bytes(workload, workload.has_zero_points()) +
                             channel_bytes(workload, spoils_channels(workload));
  const int64_t scratch = round_up(blueprint.scratch_words * kWordBytes, kLineBytes);
  constants.insert({{"PACKING", packing},
                    {"LANES_ARE_PIXELS", blueprint.planar.has_value()},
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
  if (turns_output)
    constants["OUTPUT_AT"] =
        workspace.take(tensor_of(workload, Role::output).elements() * kWordBytes);
  constants["SCRATCH_AT"] = workspace.take(scratch * blueprint.tiling.threads());
  add_buffers_and_launches(program, packed.bytes(), workspace.bytes());
}

}  // namespace

Program make_program(const Workload& workload, const Target& target, Blueprint blueprint) {
  const Arithmetic& arithmetic = blueprint.arithmetic;
  Program program{
      .code = code_of(blueprint.main_file, std::move(blueprint.constants), arithmetic.features),
      .workload = workload};
  Constants& constants = program.code.constants;
  constants.insert({{"LANES", isa_named(target.isa).lanes},
                    {"PRODUCT", static_cast<int64_t>(arithmetic.product)},
                    {"PER_WORD", arithmetic.per_word},
                    {"WEIGHT_BYTES", arithmetic.weight_bytes},
                    {"SIGNED_BYTES", arithmetic.signed_bytes},
                    {"PAIRS_ROWS", arithmetic.pairs_rows},
                    {"HAS_OFFSETS", arithmetic.has_offsets}});
  if (const Conv* conv = workload.conv()) {
    add_shape(blueprint.planar.value_or(*conv), constants);
    constants["CHANNELS_FIRST"] = conv->layout == Layout::nchw;
  } else {
    add_sizes(*workload.gemm(), constants);
  }
  add_types(workload, constants);
  add_knobs(blueprint.tiling.config(), constants);
  lay_out_memory(blueprint, program);
  return program;
}

std::optional<Gemm> as_gemm(const Workload& workload) {
  const Conv* conv = workload.conv();
  if (conv == nullptr) return *workload.gemm();
  const auto is_plain = [](const Axis& axis) {
    return axis.filter == 1 && axis.pad_before + axis.pad_after == 0;
  };
  if (conv->transposed || conv->groups > 1 || !std::ranges::all_of(conv->axes, is_plain))
    return std::nullopt;
  return Gemm{.m = conv->n * conv->out_pixels(), .n = conv->k, .k = conv->c, .b = StorageB::nk};
}

Knob depth_knob(const Workload& workload, int64_t least, int64_t words, int64_t taps) {
  const bool cuts = is_float(input_element(workload.dtype)) &&
                    (workload.out == Element::f32 || transposes_output(workload));
  if (!cuts) return number_knob("depth_block", {words});
  return number_knob("depth_block",
                     ladder(least, std::clamp<int64_t>(longest_chain(workload) / taps, 1, words)));
}

double transpose_cycles(const Workload& workload, const Tiling& tiling) {
  double cycles = 0;
  for (const auto& [role, transposes] : {std::pair{Role::input, transposes_input(workload)},
                                         {Role::output, transposes_output(workload)}}) {
    if (!transposes) continue;
    cycles += 0.6 * static_cast<double>(tensor_of(workload, role).elements()) /
                  static_cast<double>(tiling.threads()) +
              fork_cycles(tiling);
  }
  return cycles;
}

}  // namespace hone::cpu
