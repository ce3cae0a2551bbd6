#include "kernels/cpu/blueprint.h"

#include <algorithm>
#include <array>

#include "base/embedded.h"

namespace hone {

const EmbeddedFiles& embedded_device_sources();

namespace cpu {
namespace {

constexpr int64_t kLineFloats = 16;

enum Packing : int64_t { kOnce, kEachRun, kByFamily };  // As in device/entries.h.

// Only what the kernel really includes, so that a change to one family leaves the others current.
void add_with_includes(const std::string& path, Code& code) {
  const std::string_view text = embedded_device_sources().at(path);
  if (!code.files.emplace(path, text).second) return;
  constexpr std::string_view kInclude = "#include \"kernels/";
  for (size_t at = text.find(kInclude); at != std::string_view::npos;
       at = text.find(kInclude, at + 1)) {
    const size_t begin = text.find('"', at) + 1;
    add_with_includes(std::string(text.substr(begin, text.find('"', begin) - begin)), code);
  }
}

void add_shape(const Conv& conv, std::map<std::string, Constant>& constants) {
  constants.insert({{"IMAGES", conv.n},
                    {"IN_CHANNELS", conv.c},
                    {"OUT_CHANNELS", conv.k},
                    {"GROUPS", conv.groups},
                    {"IN_PIXELS", conv.in_pixels()},
                    {"OUT_PIXELS", conv.out_pixels()}});
  const Conv wide = conv.in_three_dimensions();
  constexpr std::array kSuffixes = {"_D", "_H", "_W"};
  for (size_t i = 0; i < kSuffixes.size(); ++i) {
    const Axis& axis = wide.axes[i];
    const std::string suffix = kSuffixes[i];
    constants.insert({{"IN" + suffix, axis.in},
                      {"OUT" + suffix, wide.out(axis)},
                      {"FILTER" + suffix, axis.filter},
                      {"STRIDE" + suffix, axis.stride},
                      {"DILATION" + suffix, axis.dilation},
                      {"PAD" + suffix, axis.pad_before}});
  }
}

void add_shape(const Gemm& gemm, std::map<std::string, Constant>& constants) {
  constants.insert({{"IMAGES", gemm.batch}, {"OUT_CHANNELS", gemm.n}});
}

// Hands out consecutive regions of a buffer, each starting on a cache line.
class Regions {
 public:
  int64_t take(int64_t floats) { return std::exchange(end_, end_ + round_up(floats, kLineFloats)); }
  // Never 0, so that a caller's allocation cannot come back null.
  int64_t bytes() const { return std::max(end_, kLineFloats) * int64_t{sizeof(float)}; }

 private:
  int64_t end_ = 0;
};

void add_buffers_and_launches(Program& program, int64_t packed_bytes, int64_t workspace_bytes) {
  const Workload& workload = program.workload;
  for (const Tensor& tensor : tensors_of(workload)) {
    program.buffers.push_back({name(tensor.role), tensor.role, tensor.bytes()});
  }
  program.buffers.push_back({"packed", Role::packed, packed_bytes});
  program.buffers.push_back({"workspace", Role::workspace, workspace_bytes});
  const bool dynamic = workload.weights == Weights::dynamic;
  program.pack = {
      {"hone_pack", {dynamic ? "" : "weights", workload.epilogue.bias ? "bias" : "", "packed"}}};
  program.run = {{"hone_run",
                  {"input", dynamic ? "weights" : "", workload.epilogue.add ? "residual" : "",
                   "packed", "output", "workspace"}}};
}

}  // namespace

Program make_program(const Workload& workload, const Target& target, Blueprint blueprint) {
  const Isa& isa = isa_named(target.isa);
  Program program{.code = {blueprint.main_file, {}, std::move(blueprint.constants), isa.features},
                  .workload = workload};
  add_with_includes(blueprint.main_file, program.code);

  std::map<std::string, Constant>& constants = program.code.constants;
  std::visit([&](const auto& shape) { add_shape(shape, constants); }, workload.shape);
  for (const auto& [knob, value] : blueprint.tiling.config()) {
    std::string macro = knob;
    for (char& letter : macro) letter = static_cast<char>(std::toupper(letter));
    constants[macro] = std::get<int64_t>(value);
  }

  const Conv* conv = workload.conv();
  const bool channels_first = conv != nullptr && conv->layout == Layout::nchw;
  Packing packing = blueprint.packs_dynamic_weights ? kByFamily : kEachRun;
  if (workload.weights == Weights::constant) packing = kOnce;
  constants.insert({{"LANES", isa.lanes},
                    {"PACKING", packing},
                    {"CHANNELS_FIRST", channels_first},
                    {"HAS_BIAS", workload.epilogue.bias},
                    {"HAS_RESIDUAL", workload.epilogue.add},
                    {"ACTIVATION", static_cast<int64_t>(workload.epilogue.activation)}});

  Regions packed;
  Regions workspace;
  if (packing != kByFamily) (packing == kOnce ? packed : workspace).take(blueprint.weight_floats);
  const int64_t channels = std::get<int64_t>(constants.at("OUT_CHANNELS"));
  constants["BIAS_AT"] = packed.take(workload.epilogue.bias ? channels + isa.lanes : 0);
  if (channels_first) {
    constants["INPUT_AT"] = workspace.take(conv->n * conv->in_pixels() * conv->c);
    constants["OUTPUT_AT"] = workspace.take(conv->n * conv->out_pixels() * conv->k);
  }
  const int64_t scratch = round_up(blueprint.scratch_floats, kLineFloats);
  constants["SCRATCH_FLOATS"] = scratch;
  constants["SCRATCH_AT"] = workspace.take(scratch * blueprint.tiling.threads());
  add_buffers_and_launches(program, packed.bytes(), workspace.bytes());
  return program;
}

std::vector<Guess> fastest(std::vector<Guess> guesses, size_t count) {
  std::stable_sort(guesses.begin(), guesses.end(),
                   [](const Guess& a, const Guess& b) { return a.cycles < b.cycles; });
  guesses.resize(std::min(count, guesses.size()));
  return guesses;
}

}  // namespace cpu
}  // namespace hone
