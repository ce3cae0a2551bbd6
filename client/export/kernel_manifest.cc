#include "client/export/kernel_manifest.h"

#include "kernels/custom/fills.h"

namespace hone {
namespace {

Json listed(const std::vector<Tensor>& tensors) {
  Json list = Json::array();
  for (const Tensor& tensor : tensors) {
    list.push_back({{"role", name(tensor.role)},
                    {"dtype", name(tensor.element)},
                    {"shape", tensor.shape},
                    {"bytes", tensor.span_bytes()}});
    if (!tensor.strides.empty()) list.back()["strides"] = tensor.strides;
    if (tensor.element == Element::b1) list.back()["bit_axis"] = tensor.bit_axis;
    if (tensor.layout) list.back()["layout"] = name(*tensor.layout);
  }
  return list;
}

Json listed_arguments(const custom::Definition& definition) {
  Json list = Json::array();
  for (const custom::Argument& argument : definition.arguments) {
    if (argument.memory == custom::Memory::local) continue;
    Json& entry =
        list.emplace_back(Json{{"name", argument.name}, {"dtype", name_of(argument.type)}});
    if (argument.is_array()) {
      entry.update({{"access", name(argument.access)},
                    {"elements", argument.count},
                    {"bytes", argument.bytes()}});
    } else {
      // JSON has no number for an infinity, which so stays a text.
      const std::string text = custom::scalar_text(definition, argument);
      entry["value"] = Json::accept(text) ? Json::parse(text) : Json(text);
    }
  }
  return list;
}

}  // namespace

Json manifest_of(const Answer& answer, const ExportedKernel& kernel, const HostCode& code) {
  Json json = {{"prefix", kernel.prefix()}};
  json.update(to_json(answer));
  json.update({{"threads", kernel.target().threads}, {"features", kernel.program().code.features}});
  if (const Workload& workload = kernel.program().workload; workload.custom() != nullptr) {
    json.update({{"checked", workload.is_verified()},
                 {"arguments", listed_arguments(custom::definition_of(workload))}});
    return json;
  }
  json.update({{"pack_id", "0x" + kernel.pack_id()},
               {"packed_bytes", code.packed_bytes},
               {"workspace_bytes", code.workspace_bytes},
               {"constants", listed(kernel.tensors(Use::constant))},
               {"inputs", listed(kernel.tensors(Use::input))},
               {"output", listed({tensor_of(kernel.program().workload, Role::output)})[0]}});
  if (kernel.program().workload.has_ranges())
    json["sizes"] = to_json(ranges_of(kernel.program().workload));
  return json;
}

}  // namespace hone
