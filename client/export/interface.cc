#include "client/export/interface.h"

#include <algorithm>

#include "kernels/refusals.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

std::string described(const std::vector<Tensor>& tensors) {
  std::vector<std::string> each;
  for (const Tensor& tensor : tensors) {
    each.push_back(
        fmt::format("{} {} {}", name(tensor.role), name(tensor.element), shape_text(tensor.shape)));
    if (tensor.element == Element::b1)
      each.back() += fmt::format(" (packed into {} bytes)", shape_text(tensor.stored_shape()));
  }
  return each.empty() ? "none" : join(each, ", ");
}

Json listed(const std::vector<Tensor>& tensors) {
  Json list = Json::array();
  for (const Tensor& tensor : tensors) {
    list.push_back({{"role", name(tensor.role)},
                    {"dtype", name(tensor.element)},
                    {"shape", tensor.shape},
                    {"bytes", tensor.bytes()}});
    if (tensor.element == Element::b1) list.back()["bit_axis"] = tensor.bit_axis;
  }
  return list;
}

}  // namespace

Interface::Interface(const Answer& answer, std::string prefix)
    : answer_(answer),
      program_(answer.kernel.program),
      prefix_(std::move(prefix)),
      output_(tensor_of(program_.workload, Role::output)) {
  for (const Tensor& tensor : tensors_of(program_.workload)) {
    if (is_result(tensor.role)) continue;
    (is_constant(tensor.role, program_.workload) ? constants_ : inputs_).push_back(tensor);
  }
}

Blanks Interface::blanks() const {
  Blanks blanks = program_.backend == Backend::cpu    ? cpu_blanks()
                  : program_.backend == Backend::cuda ? cuda_blanks()
                                                      : opencl_blanks();
  blanks.insert({{"prefix", prefix_},
                 {"workload", to_text(program_.workload)},
                 {"constants", described(constants_)},
                 {"inputs", described(inputs_)},
                 {"output", described({output_})},
                 {"pack_id", pack_id()},
                 {"packed_bytes", std::to_string(packed_bytes())},
                 {"workspace_bytes", std::to_string(workspace_bytes())}});
  return blanks;
}

Json Interface::manifest() const {
  Json json = {{"prefix", prefix_}};
  json.update(to_json(answer_));
  json.update({{"threads", answer_.problem.target.threads},
               {"features", program_.code.features},
               {"pack_id", "0x" + pack_id()},
               {"packed_bytes", packed_bytes()},
               {"workspace_bytes", workspace_bytes()},
               {"constants", listed(constants_)},
               {"inputs", listed(inputs_)},
               {"output", listed({output_})[0]}});
  return json;
}

std::string Interface::pointer_to(const std::string& buffer) const {
  if (buffer.empty()) return "nullptr";
  const Role role =
      std::find_if(program_.buffers.begin(), program_.buffers.end(), [&](const Buffer& each) {
        return each.name == buffer;
      })->role;
  if (program_.backend == Backend::cpu && (role == Role::min_data || role == Role::max_data))
    return "&" + name(role);
  for (const auto& [array, tensors] : {std::pair{"constants", &constants_}, {"inputs", &inputs_}}) {
    for (size_t i = 0; i < tensors->size(); ++i) {
      if ((*tensors)[i].role == role) return fmt::format("{}[{}]", array, i);
    }
  }
  return name(role);
}

std::string Interface::pointers_for(const Launch& launch) const {
  std::vector<std::string> pointers;
  pointers.reserve(launch.arguments.size());
  for (const std::string& buffer : launch.arguments) pointers.push_back(pointer_to(buffer));
  return join(pointers, ", ");
}

std::string Interface::limits() const {
  const std::optional<hone_limits::Shape> shape = limited_shape(program_.workload);
  if (!shape) return "";
  std::vector<std::string> pointers;
  for (const Role role : kLimitedRoles) {
    const bool is_given = std::ranges::count(constants_, role, &Tensor::role) > 0;
    pointers.push_back(pointer_to(is_given ? name(role) : ""));
  }
  return fmt::format("{{{}, {}, {}, {}, {}, {}, {}, {}}},\n      {{{}}}", shape->blocks,
                     shape->rows, shape->columns, shape->run, shape->channels, shape->input_values,
                     shape->weight_values, shape->per_channel, join(pointers, ", "));
}

// On a CPU, the status of the check on the constants follows what the kernel packs.
int64_t Interface::packed_bytes() const {
  const bool has_status = program_.backend == Backend::cpu && !limits().empty();
  return program_.bytes(Role::packed) + (has_status ? 64 : 0);
}

int64_t Interface::workspace_bytes() const {
  int64_t end = program_.bytes(Role::workspace);
  if (program_.backend == Backend::cuda) detours(end);
  return end;
}

}  // namespace hone
