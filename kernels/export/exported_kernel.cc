#include "kernels/export/exported_kernel.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/embedded.h"
#include "kernels/runtime/refusals.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

std::string described(const std::vector<Tensor>& tensors) {
  std::vector<std::string> each;
  for (const Tensor& tensor : tensors) {
    each.push_back(
        fmt::format("{} {} {}", name(tensor.role), name(tensor.element), shape_text(tensor.shape)));
    if (!tensor.strides.empty())
      each.back() += fmt::format(" (strides {})", shape_text(tensor.strides));
    if (tensor.element == Element::b1)
      each.back() += fmt::format(" (packed into {} bytes)", shape_text(tensor.stored_shape()));
  }
  return each.empty() ? "none" : join(each, ", ");
}

std::string maps_text(const hone_launch::Step& step) {
  if (step.map_count == 0) return "";
  const auto list = [](const auto& numbers) {
    return fmt::format("{{{}}}", fmt::join(numbers, ", "));
  };
  std::vector<std::string> maps;
  for (const hone_launch::TensorMap& map : std::span(step.maps, step.map_count)) {
    maps.push_back(fmt::format("\n     {{{}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}}}",
                               map.position, map.offset, map.rounds_to_tf32, map.has_windows,
                               map.rank, list(map.sizes), list(map.strides), list(map.box),
                               list(map.steps), list(map.lower), list(map.upper)));
  }
  return fmt::format(", {}, {}", step.map_count, list(maps));
}

std::string step_text(const hone_launch::Step& step) {
  std::vector<std::string> arguments;
  for (const hone_launch::Argument& argument : std::span(step.arguments, step.argument_count))
    arguments.push_back(fmt::format("{{{}, {}, {}, {}}}", argument.buffer, argument.bytes,
                                    argument.bits, argument.texels));
  return fmt::format("    {{\"{}\", {{{}}}, {{{}}}, {}, {}, {},\n     {{{}}}, {}{}}},\n",
                     step.entry, fmt::join(step.grid, ", "), fmt::join(step.group, ", "),
                     step.slice, step.shared_bytes, step.argument_count, join(arguments, ", "),
                     step.repeats, maps_text(step));
}

}  // namespace

const EmbeddedFiles& embedded_export_sources();

std::string_view export_source(const std::string& path) {
  return embedded_export_sources().at("kernels/" + path);
}

std::string filled(std::string_view text, const Substitutions& substitutions) {
  const std::vector<std::string> pieces = split(text, '@');
  std::string result;
  for (size_t i = 0; i < pieces.size(); ++i)
    result += i % 2 == 0 ? pieces[i] : substitutions.at(pieces[i]);
  return result;
}

std::string fill_template(const std::string& path, const Substitutions& substitutions) {
  return filled(export_source(path), substitutions);
}

std::vector<std::string> export_link_arguments(const std::string& name) {
  return split_words(
      fmt::format("-std=c++17 -O2 -fPIC -fno-exceptions -fvisibility=hidden {0} "
                  "-shared -Wl,-soname,lib{1}.so -o lib{1}.so {1}.cc",
                  kExportLinkFlags, name));
}

std::string array_elements(const std::string& bytes) {
  std::string numbers;
  for (size_t i = 0; i < bytes.size(); ++i)
    numbers += fmt::format("{},{}", static_cast<unsigned char>(bytes[i]), i % 32 == 31 ? "\n" : "");
  return numbers + "\n";
}

ExportedKernel::ExportedKernel(const Program& program, const Target& target, std::string prefix)
    : program_(program), target_(target), prefix_(std::move(prefix)), launches_(program) {}

std::vector<Tensor> ExportedKernel::tensors(Use use) const {
  std::vector<Tensor> chosen = tensors_of(program_.workload);
  std::erase_if(chosen, [&](const Tensor& tensor) { return tensor.use != use; });
  return chosen;
}

HostCode ExportedKernel::common_code() const {
  std::string steps;
  for (const hone_launch::Step& step : launches_.steps()) steps += step_text(step);
  std::vector<Tensor> output = tensors(Use::output);
  std::erase_if(output, [](const Tensor& tensor) { return tensor.role != Role::output; });
  const auto range = [&](Stage stage) {
    return fmt::format("{}, {}", launches_.first_of(stage), launches_.end_of(stage));
  };
  return {.substitutions = {{"prefix", prefix_},
                            {"workload", to_text(program_.workload)},
                            {"constants", described(tensors(Use::constant))},
                            {"inputs", described(tensors(Use::input))},
                            {"output", described(output)},
                            {"pack_id", pack_id()},
                            {"steps", steps},
                            {"pack_steps", range(Stage::pack)},
                            {"run_steps", range(Stage::run)},
                            {"pack_buffers", buffers(Stage::pack)},
                            {"run_buffers", buffers(Stage::run)},
                            {"before_pack", ""},
                            {"before_run", ""}},
          .packed_bytes = program_.bytes(Role::packed),
          .workspace_bytes = program_.bytes(Role::workspace),
          .headers = {"runtime/integer_limits.h", "runtime/launch_table.h"}};
}

std::string ExportedKernel::pointer_to(Role role) const {
  for (const auto& [array, use] : {std::pair{"constants", Use::constant}, {"inputs", Use::input}}) {
    const std::vector<Tensor> given = tensors(use);
    const auto found = std::ranges::find(given, role, &Tensor::role);
    if (found != given.end()) return fmt::format("{}[{}]", array, found - given.begin());
  }
  return name(role);
}

std::string ExportedKernel::buffers(Stage stage,
                                    const std::map<Role, std::string>& replaced) const {
  std::vector<std::string> pointers;
  for (const Buffer& buffer : program_.buffers) {
    const Role role = buffer.role;
    const bool is_given = role == Role::packed || role == Role::sizes ||
                          is_constant(role, program_.workload) == (stage == Stage::pack);
    pointers.push_back(replaced.contains(role) ? replaced.at(role)
                       : is_given              ? pointer_to(role)
                                               : "nullptr");
  }
  return join(pointers, ", ");
}

std::string ExportedKernel::limits() const {
  const std::optional<hone_limits::Shape> shape = limited_shape(program_.workload);
  if (!shape) return "";
  std::vector<std::string> pointers(kLimitedRoles.size());
  std::ranges::transform(kLimitedRoles, pointers.begin(), [&](Role role) {
    return is_constant(role, program_.workload) ? pointer_to(role) : "nullptr";
  });
  return fmt::format("{{{}, {}, {}, {}, {}, {}, {}, {}}},\n      {{{}}}", shape->blocks,
                     shape->rows, shape->columns, shape->run, shape->channels, shape->input_values,
                     shape->weight_values, shape->per_channel, join(pointers, ", "));
}

}  // namespace hone
