#include "kernels/custom/program.h"

#include <algorithm>
#include <array>

#include "kernels/compile/sources.h"
#include "kernels/cpu/isa.h"
#include "kernels/custom/fills.h"
#include "kernels/custom/templates.h"
#include "schema/workload_rules.h"

namespace hone::custom {
namespace {

constexpr int64_t kMostGroupThreads = 1 << 16;
constexpr const char* kParametersHeader = "template_parameters.h";
// NVRTC compiles only those instances of a template that device code names.
constexpr const char* kInstantiate =
    "inline __device__ void* hone_instance() { return (void*)HONE_KERNEL; }\n";
constexpr std::array kAxes = {"x", "y", "z"};

// ProblemSize, and each knob's value.
List variables_at(const Definition& definition, const Config& config) {
  List variables = {definition.problem_size};
  for (const Parameter& knob : definition.knobs) {
    const auto label = std::ranges::find(knob.labels, config.at(knob.name));
    variables.push_back(knob.values.at(label - knob.labels.begin()));
  }
  return variables;
}

void add_geometry(const Definition& definition, const List& variables, Launch& launch) {
  for (const Extent& extent : definition.extents) {
    launch.group.push_back(extent.threads.integer(variables, 1, kMostGroupThreads));
    int64_t groups = extent.size.integer(variables, 1, int64_t{1} << 40);
    for (const Expression& divisor : extent.divisors)
      groups = ceil_div(groups, divisor.integer(variables, 1, kMaxSize));
    launch.grid.push_back(groups);
  }
  if (definition.shared_bytes)
    launch.shared_bytes = definition.shared_bytes->integer(variables, 0, kMaxSize);
}

int64_t bits_of_scalar(const Definition& definition, const Argument& scalar) {
  const Bytes bytes = filled(definition, scalar, scalar.fill);
  return static_cast<int64_t>(bits_at(bytes, scalar.type, 0));
}

// On a CPU, the numbers are in the code.
void add_arguments(const Definition& definition, BackendId backend, const List& variables,
                   Launch& launch) {
  for (const Argument& argument : definition.arguments) {
    if (argument.fills_symbol) launch.symbols.push_back(argument.name);
    if (argument.memory == Memory::symbol) continue;
    const int64_t position = std::ssize(launch.arguments);
    launch.arguments.push_back(argument.is_array() ? argument.name : "");
    if (argument.local_size) {
      const int64_t elements = argument.local_size->integer(variables, 1, kMaxSize);
      launch.literals.push_back(
          {position, elements * argument.lanes * argument.type.bytes, 0, true});
    } else if (!argument.is_array() && backend != BackendId::cpu) {
      launch.literals.push_back(
          {position, argument.type.bytes, bits_of_scalar(definition, argument)});
    }
  }
}

// Those beside the knobs are what Kernel Tuner's kernels expect.
void add_macros(const Definition& definition, const Target& target, const List& variables,
                const Launch& launch, Code& code) {
  std::map<std::string, std::string> macros = {{"kernel_tuner", "1"}};
  if (target.backend == BackendId::cpu) macros["HONE_THREADS"] = std::to_string(target.threads);
  for (size_t axis = 0; axis < launch.grid.size(); ++axis) {
    macros[fmt::format("block_size_{}", kAxes[axis])] = std::to_string(launch.group[axis]);
    macros[fmt::format("grid_size_{}", kAxes[axis])] = std::to_string(launch.grid[axis]);
  }
  for (size_t i = 0; i < definition.knobs.size(); ++i)
    macros[definition.knobs[i].name] = to_text(variables[i + 1]);
  const std::set<std::string> parameters = template_parameters(definition);
  const auto header_for = [&](const std::string& name) -> std::string& {
    return code.files.edit()[parameters.contains(name) ? kParametersHeader : "knobs.h"];
  };
  for (const std::string& macro : definition.macros)
    header_for(macro.substr(0, macro.find(' '))) += "#define " + macro + "\n";
  for (const auto& [key, value] : macros) {
    // CUDA expands no macro in "#pragma unroll".
    const bool is_pragma =
        target.backend == BackendId::cuda && key.starts_with("loop_unroll_factor");
    header_for(key) += is_pragma ? fmt::format("constexpr int {} = {};\n", key, value)
                                 : fmt::format("#define {} {}\n", key, value);
  }
}

// Writes the call that device/signature.h checks.
std::string signature_of(const Definition& definition) {
  std::vector<std::string> types;
  for (const Argument& argument : definition.arguments) {
    const bool is_real = argument.type.kind == NumberType::Kind::real;
    if (argument.memory == Memory::vector)
      types.push_back(fmt::format("::hone_custom::Array<{}, {}>", argument.type.bytes, is_real));
    if (argument.memory != Memory::scalar) continue;
    types.push_back(fmt::format("::hone_custom::Number<{}, {}, {}ULL>", argument.type.bytes,
                                is_real,
                                static_cast<uint64_t>(bits_of_scalar(definition, argument))));
  }
  return fmt::format("\n#line 1 \"Arguments\"\n#define HONE_KERNEL {}\nHONE_SIGNATURE({})\n",
                     definition.entry + definition.template_arguments, join(types, ", "));
}

// Hone's own headers need C++17, and NVRTC always optimises.
bool is_idle(const std::string& option, BackendId backend) {
  const size_t standard = option.find("std=c++");
  if (standard != std::string::npos) return !option.substr(standard + 7).starts_with('2');
  return backend == BackendId::cuda && option.starts_with("-O");
}

Code code_for(const Definition& definition, const Target& target) {
  Code code{.features = {target.isa}};
  if (target.backend == BackendId::cpu) {
    const cpu::Isa& isa = cpu::isa_named(target.isa);
    code.features = isa.features;
    code.features.insert(code.features.end(), isa.extensions.begin(), isa.extensions.end());
  }
  std::string text = "#include \"knobs.h\"\n" + definition.source;
  const bool is_template = !definition.template_arguments.empty();
  if (is_template) text += fmt::format("\n#include \"{}\"\n", kParametersHeader);
  if (target.backend != BackendId::opencl) {
    const char* header = target.backend == BackendId::cpu ? "kernels/custom/device/host.h"
                                                          : "kernels/custom/device/cuda.h";
    code.files = code_of(header, {}, {}).files;
    text = fmt::format("#include \"{}\"\n{}{}", header, text, signature_of(definition));
  }
  if (is_template) code.files.edit()[kParametersHeader] = "";
  if (is_template && target.backend == BackendId::cuda) text += kInstantiate;
  code.files.edit()[code.main_file = "custom.cc"] = std::move(text);
  std::ranges::remove_copy_if(
      definition.options, std::back_inserter(code.options),
      [&](const std::string& option) { return is_idle(option, target.backend); });
  return code;
}

}  // namespace

Program program_for(const Workload& workload, const Target& target, const Config& config) {
  const Definition& definition = definition_of(workload);
  const List variables = variables_at(definition, config);
  Program program{
      .backend = target.backend, .code = code_for(definition, target), .workload = workload};
  for (const Argument& argument : definition.arguments) {
    if (argument.is_array())
      program.buffers.push_back({argument.name, argument.role, argument.bytes()});
  }
  try {
    Launch launch{.entry = target.backend == BackendId::cpu ? "hone_run" : definition.entry};
    add_geometry(definition, variables, launch);
    add_arguments(definition, target.backend, variables, launch);
    add_macros(definition, target, variables, launch, program.code);
    program.run.push_back(std::move(launch));
  } catch (const Error& error) {
    std::string reason = fmt::format("with {}, {}", hone::to_text(config), error.what());
    std::erase_if(reason, [](char c) { return c == '"' || c == '\\' || c == '\n'; });
    program.code.files.edit()["knobs.h"] = fmt::format("#error \"{}\"\n", reason);
  }
  return program;
}

}  // namespace hone::custom
