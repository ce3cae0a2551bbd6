#include "kernels/custom/export/host_code.h"

#include "kernels/custom/fills.h"
#include "kernels/runtime/backend.h"

namespace hone::custom {
namespace {

// C has no type for a half, and an OpenCL array is a cl_mem.
std::string pointer_type(const Argument& array, BackendId backend) {
  const bool is_real = array.type.kind == NumberType::Kind::real;
  std::string element = name_of(array.type) + "_t";
  if (is_real) element = array.type.bytes == 4 ? "float" : "double";
  if (backend == BackendId::opencl || (is_real ? array.type.bytes == 2 : array.lanes > 1))
    element = "void";
  return fmt::format("{}{}*", array.access == Access::read ? "const " : "", element);
}

// The prefix keeps a name clear of C's keywords, and of the function's own parameters.
std::string parameter_for(const std::string& argument) { return "arg_" + argument; }

std::string comment_on(const Definition& definition, const Argument& argument) {
  if (argument.memory == Memory::local) return "";
  if (argument.is_array()) {
    return fmt::format(" *   {}: {}, {} of {}\n", parameter_for(argument.name),
                       name(argument.access), argument.count, name_of(argument.type));
  }
  return fmt::format(" *   {} is always {}\n", argument.name, scalar_text(definition, argument));
}

// These are the flags that it was measured with, less those that name files.
std::vector<std::string> measured_flags(const Program& program) {
  const std::string binary = "kernel.so";
  std::vector<std::string> flags =
      backend_of(program.backend).compiler_input(program, binary).arguments;
  std::erase_if(flags, [&](const std::string& flag) {
    return flag == "-I." || flag == "-shared" || flag == "-o" || flag == binary ||
           flag.ends_with(program.code.main_file);
  });
  return flags;
}

}  // namespace

HostCode host_code(const ExportedKernel& kernel, CompileCache& cache) {
  const Program& program = kernel.program();
  const Definition& definition = definition_of(program.workload);
  HostCode code = backend_of(program.backend).host_code(kernel, cache);
  Substitutions& text = code.substitutions;
  std::vector<std::string> parameters;
  std::vector<std::string> arrays;
  text["arguments"] = text["before_run"] = text["check_arrays"] = "";
  for (const Argument& argument : definition.arguments) {
    text["arguments"] += comment_on(definition, argument);
    if (!argument.is_array()) continue;
    const std::string& array = arrays.emplace_back(parameter_for(argument.name));
    parameters.push_back(pointer_type(argument, program.backend) + " " + array);
    text["check_arrays"] += fmt::format(
        "  if ({0} == nullptr || reinterpret_cast<uintptr_t>({0}) % {1} != 0) return "
        "hone_limits::kBadArray;\n",
        array, kAlignment);
    if (argument.fills_symbol) {
      text["before_run"] += fmt::format("  call.fill_variable(\"{}\", {}, {});\n", argument.name,
                                        array, argument.bytes());
    }
  }
  text["parameters"] = join(parameters, ", ");
  text["run_buffers"] = join(arrays, ", ");
  text["verdict"] = program.workload.is_verified()
                        ? "It has passed its reference at this size."
                        : "UNVERIFIED: it has no reference, so its results were never checked.";
  if (is_host(program.backend)) code.compile_flags = measured_flags(program);
  return code;
}

}  // namespace hone::custom
