#include "kernels/compile/sources.h"

#include "base/embedded.h"
#include "kernels/space/lines.h"
#include "kernels/space/number_rules.h"
#include "schema/ranges.h"

namespace hone {

const EmbeddedFiles& embedded_device_sources();

namespace {

void add_with_includes(const std::string& path, SourceFiles::ByPath& texts) {
  const std::string_view text = embedded_device_sources().at(path);
  if (!texts.emplace(path, text).second) return;
  constexpr std::string_view kInclude = "#include \"kernels/";
  for (size_t at = text.find(kInclude); at != std::string_view::npos;
       at = text.find(kInclude, at + 1)) {
    const size_t begin = text.find('"', at) + 1;
    add_with_includes(std::string(text.substr(begin, text.find('"', begin) - begin)), texts);
  }
}

SourceFiles files_for(const std::string& main_file) {
  // A lock could be held while libhone's host forks.
  thread_local std::map<std::string, SourceFiles> known;
  if (!known.contains(main_file)) {
    SourceFiles::ByPath texts;
    add_with_includes(main_file, texts);
    known[main_file] = SourceFiles::shared(std::move(texts));
  }
  return known.at(main_file);
}

}  // namespace

Code code_of(const std::string& main_file, Constants constants, std::vector<std::string> features) {
  return {main_file, files_for(main_file), std::move(constants), std::move(features)};
}

void add_shape(const Conv& conv, Constants& constants) {
  constants.insert({{"IMAGES", conv.n},
                    {"IN_CHANNELS", conv.c},
                    {"OUT_CHANNELS", conv.k},
                    {"GROUPS", conv.groups},
                    {"TRANSPOSED", conv.transposed},
                    {"IN_PIXELS", conv.in_pixels()},
                    {"OUT_PIXELS", conv.out_pixels()}});
  const Conv wide = conv.in_three_dimensions();
  for (size_t i = 0; i < kAxisSuffixes.size(); ++i) {
    const Axis& axis = wide.axes[i];
    const std::string suffix = kAxisSuffixes[i];
    constants.insert({{"IN" + suffix, axis.in},
                      {"OUT" + suffix, wide.out(axis)},
                      {"FILTER" + suffix, axis.filter},
                      {"STRIDE" + suffix, axis.stride},
                      {"DILATION" + suffix, axis.dilation},
                      {"PAD" + suffix, axis.pad_before}});
  }
}

void add_types(const Workload& workload, Constants& constants) {
  const auto number = [](auto value) { return static_cast<int64_t>(value); };
  constants.insert({{"INPUT_TYPE", number(workload.dtype.input)},
                    {"WEIGHT_TYPE", number(workload.dtype.weights)},
                    {"RESULT_TYPE", number(workload.out)},
                    {"QUANT", number(workload.quant)},
                    {"BIT_MODE", number(workload.bits)},
                    {"HAS_BIAS", workload.epilogue.bias},
                    {"HAS_RESIDUAL", workload.epilogue.add},
                    {"ACTIVATION", number(workload.epilogue.activation)},
                    {"SPOILS_CHANNELS", spoils_channels(workload)},
                    {kKeepsRules, 1}});
}

void add_knobs(const Config& config, Constants& constants) {
  for (const auto& [knob, value] : config) {
    std::string macro = knob;
    for (char& letter : macro) letter = static_cast<char>(std::toupper(letter));
    if (const auto* number = std::get_if<int64_t>(&value)) constants.emplace(macro, *number);
  }
}

std::vector<std::string> arguments_for(const Workload& workload, std::span<const Role> roles,
                                       Stage stage) {
  const std::vector<Tensor> tensors = tensors_of(workload);
  std::vector<std::string> names;
  for (const Role role : roles) {
    const auto tensor = std::ranges::find(tensors, role, &Tensor::role);
    const bool is_given = tensor != tensors.end()
                              ? (tensor->use == Use::constant) == (stage == Stage::pack)
                              : role == Role::packed ||
                                    (role == Role::workspace && stage == Stage::run) ||
                                    (role == Role::sizes && workload.has_ranges());
    names.push_back(is_given ? name(role) : "");
  }
  return names;
}

void add_size(const Workload& workload, std::string_view adjustable, const std::string& macro,
              int64_t most, Constants& constants) {
  constants.insert({{macro, most}, {macro + "_AT", place_of_range(workload, adjustable)}});
}

void add_buffers(Program& program, int64_t packed_bytes, int64_t workspace_bytes) {
  for (const Tensor& tensor : tensors_of(program.workload)) {
    program.buffers.push_back({name(tensor.role), tensor.role, tensor.span_bytes()});
  }
  program.buffers.push_back({"packed", Role::packed, packed_bytes});
  program.buffers.push_back({"workspace", Role::workspace, workspace_bytes});
  if (program.workload.has_ranges())
    program.buffers.push_back({"sizes", Role::sizes, 8 * std::ssize(program.workload.least)});
}

}  // namespace hone
