#include "kernels/gpu/blueprint.h"

#include <algorithm>

namespace hone::gpu {
namespace {

constexpr int64_t kScalarWords = 16;  // This is as in device/parameters.h.

Conv conv_of(const Workload& workload) {
  const Gemm* gemm = workload.as<Gemm>();
  return gemm == nullptr ? workload.get<Conv>()
                         : Conv{.c = gemm->k, .k = gemm->n, .axes = {{.in = gemm->m}}};
}

// A GEMM's operand has the pitch that is `given`, unless that is empty.
Pitch pitch_of(const Shape& given, Pitch dense) {
  if (given.empty()) return dense;
  return {given.back(), given.size() > 1 ? given.front() : 0};
}

Pitch pitch_of_images(bool channels_first, int64_t pixels, int64_t units) {
  return {channels_first ? 1 : units, pixels * units};
}

// Bounds the offsets that point into the padding, or past a ragged edge.
double padded_input(const Convolution& op) {
  auto padded = static_cast<double>(
      op.batch * op.conv.n * std::max(op.conv.groups * round_up(op.group_in, 4), op.in_pitch.line));
  for (const Axis& axis : op.conv.axes) {
    padded *= static_cast<double>(axis.in + axis.pad_before + axis.pad_after + axis.reach() +
                                  (axis.in > 1 ? 8 * axis.stride : 0));
  }
  return padded;
}

}  // namespace

Convolution::Convolution(const Workload& workload)
    : Lines(conv_of(workload)),
      batch(workload.as<Gemm>() != nullptr ? workload.get<Gemm>().batch : 1),
      input_channels_first(conv.layout == Layout::nchw || (workload.as<Gemm>() != nullptr &&
                                                           workload.get<Gemm>().a == StorageA::km)),
      output_channels_first(conv.out_layout() == Layout::nchw),
      weights_by_output(workload.as<Gemm>() != nullptr ? workload.get<Gemm>().b == StorageB::nk
                                                       : !conv.transposed) {
  const int64_t per_unit = workload.dtype == DataType::b1 ? 8 : 1;
  const int64_t filter_units = ceil_div(group_in, per_unit) * conv.taps();
  const Gemm gemm = workload.as<Gemm>() != nullptr ? workload.get<Gemm>() : Gemm{};
  in_pitch = pitch_of(gemm.in_pitch, pitch_of_images(input_channels_first, conv.in_pixels(),
                                                     ceil_div(conv.input_pitch(), per_unit)));
  weights_pitch =
      pitch_of(gemm.weights_pitch,
               {weights_by_output ? filter_units : group_out * conv.taps(), filter_units * conv.k});
  out_pitch = pitch_of(gemm.out_pitch, pitch_of_images(output_channels_first, conv.out_pixels(),
                                                       conv.output_pitch()));
}

Blueprint::Blueprint(const Workload& workload, const Target& target, const Config& config,
                     int64_t per_word)
    : target_(target), program_{.backend = target.backend, .workload = workload} {
  const Convolution op(workload);
  add_knobs(config, constants);
  add_shape(op.conv, constants);
  add_types(workload, constants);
  constants.insert({{"BATCH", op.batch},
                    {"DYNAMIC", is_dynamic()},
                    {"INPUT_CHANNELS_FIRST", op.input_channels_first},
                    {"OUTPUT_CHANNELS_FIRST", op.output_channels_first},
                    {"WEIGHTS_BY_OUTPUT", op.weights_by_output},
                    {"SIGNED_INPUT", workload.dtype.input == Element::s8},
                    {"SIGNED_WEIGHTS", workload.dtype.weights == Element::s8},
                    {"IS_TF32", workload.dtype.is_tf32},
                    {"HALF_CHAIN", workload.dtype.has_half_sums ? kHalfChain : 0},
                    {"IN_PITCH", op.in_pitch.line},
                    {"IN_IMAGE_PITCH", op.in_pitch.whole},
                    {"WEIGHTS_PITCH", op.weights_pitch.line},
                    {"WEIGHTS_BATCH_PITCH", op.weights_pitch.whole},
                    {"OUT_PITCH", op.out_pitch.line},
                    {"OUT_IMAGE_PITCH", op.out_pitch.whole},
                    {"READS_KN", 0},
                    {"PER_WORD", per_word},
                    {"LOAD_WORDS", 1},
                    {"PANEL_COLUMNS", 1}});
  program_.pack.push_back(
      for_items("pack_parameters", op.conv.k,
                present({Role::packed, Role::bias, Role::x_scale, Role::x_zero_point, Role::w_scale,
                         Role::w_zero_point, Role::y_scale, Role::y_zero_point, Role::add_scale,
                         Role::add_zero_point, Role::min_weight, Role::max_weight, Role::min_bias,
                         Role::max_bias})));
}

std::vector<std::string> Blueprint::present(std::initializer_list<Role> roles) const {
  const std::vector<Tensor> tensors = tensors_of(program_.workload);
  std::vector<std::string> names;
  for (const Role role : roles) {
    const bool exists = role == Role::packed || role == Role::workspace ||
                        std::any_of(tensors.begin(), tensors.end(),
                                    [&](const Tensor& each) { return each.role == role; });
    names.push_back(exists ? name(role) : "");
  }
  return names;
}

std::string Blueprint::weights_buffer() const {
  return name(is_dynamic() ? Role::workspace : Role::packed);
}

void Blueprint::reserve_weights(int64_t words) {
  if (extend_weights(words) != 0) fail("the weights must be the first region of their buffer");
}

int64_t Blueprint::extend_weights(int64_t words) {
  return (is_dynamic() ? workspace_ : packed_).take(words * kWordBytes) / kWordBytes;
}

int64_t Blueprint::reserve_workspace(int64_t words) {
  return workspace_.take(words * kWordBytes) / kWordBytes;
}

void Blueprint::pack(const std::string& entry, int64_t items, std::vector<std::string> arguments) {
  (is_dynamic() ? program_.run : program_.pack)
      .push_back(for_items(entry, items, std::move(arguments)));
}

void Blueprint::run(const std::string& entry, int64_t items, std::vector<std::string> arguments) {
  program_.run.push_back(for_items(entry, items, std::move(arguments)));
}

void Blueprint::run(Launch launch) {
  program_.run.push_back(sliced(std::move(launch), program_.workload.macs(), target_));
}

Launch Blueprint::for_items(const std::string& entry, int64_t items,
                            std::vector<std::string> arguments) const {
  return gpu::for_items(entry, items, std::move(arguments), target_);
}

std::vector<std::string> Blueprint::with_output(std::vector<std::string> first) const {
  const std::vector<std::string> rest =
      present({Role::packed, Role::workspace, Role::residual, Role::output, Role::min_data,
               Role::max_data, Role::min_output, Role::max_output});
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

Program Blueprint::finish(const std::string& main_file) && {
  constants["PARAMETERS_AT"] =
      packed_.take((kScalarWords + 3 * out_channels(program_.workload)) * kWordBytes) / kWordBytes;
  if (number("SPOILS_CHANNELS") != 0) {
    const int64_t channels = out_channels(program_.workload);
    constants["SPOILT_AT"] = extend_weights(channels);
    std::vector<Launch>& launches = is_dynamic() ? program_.run : program_.pack;
    launches.insert(launches.begin(),
                    for_items("find_spoilt_filters", channels, {"weights", weights_buffer()}));
  }
  add_buffers(program_, packed_.bytes(), workspace_.bytes());
  add_code(program_, main_file, std::move(constants), target_,
           padded_input(Convolution(program_.workload)));
  return std::move(program_);
}

double pass_cycles(int64_t bytes, const Target& target) {
  constexpr double kBytesPerCycle = 16;  // One multiprocessor moves so many.
  return kLaunchCycles + static_cast<double>(bytes) / kBytesPerCycle / std::max(target.units, 1);
}

}  // namespace hone::gpu
