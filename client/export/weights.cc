#include "client/export/weights.h"

#include <algorithm>
#include <cmath>

#include "client/output/model_report.h"

namespace hone {
namespace {

// A type that --dtype has narrowed may not hold the model's constants.
void require_in_range(const Tensor& tensor, const Values& values) {
  const double most = limits_of(tensor.element).most;
  for (const double value : values) {
    if (std::abs(value) > most && std::isfinite(value) &&
        std::isinf(nearest_in(tensor.element, value)))
      reject("its {} has the value {:g}, which overflows {}", name(tensor.role), value,
             name(tensor.element));
  }
}

// Moves the layers that no exported kernel can stand for to the nodes that the caller computes.
Model exported_part(Model model) {
  for (const ModelLayer& layer : model.layers) {
    if (layer.unexported) model.untuned.push_back(*layer.unexported);
  }
  std::erase_if(model.layers, [](const ModelLayer& layer) { return layer.unexported.has_value(); });
  return model;
}

// `stem` starts the files' names.
Json write_tensors(const ModelLayer& layer, const Path& staged, const std::string& stem) {
  Json tensors = Json::object();
  for (const auto& [role, operand] : layer.operands) {
    if (!operand.data) {
      tensors[name(role)] = {{"value", operand.value}};
      if (operand.is_transposed) tensors[name(role)]["transposed"] = true;
      if (!operand.addends.empty()) tensors[name(role)]["plus"] = operand.addends;
      continue;
    }
    const Values values = operand.data();
    const Tensor tensor = tensor_of(layer.workload, role);
    if (std::ssize(values) != tensor.elements())
      reject("its {} has {} values, but its kernel takes {}", name(role), values.size(),
             tensor.elements());
    require_in_range(tensor, values);
    const Bytes bytes = encode(tensor, values);
    const std::string file = fmt::format("{}.{}.bin", stem, name(role));
    write_file(staged / file, {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    tensors[name(role)] = {{"file", file}};
  }
  return tensors;
}

}  // namespace

Json write_weights(const Inputs& inputs, const Path& staged, const std::string& folder) {
  Json models = Json::array();
  size_t written = 0;
  for (const Model& whole : inputs.models) {
    const Model model = exported_part(whole);
    Json& layers = models.emplace_back(to_json(model))["layers"];
    for (size_t i = 0; i < model.layers.size(); ++i) {
      const ModelLayer& layer = model.layers[i];
      layers[i]["kernel"] =
          std::ranges::find(inputs.workloads, layer.workload, &CountedWorkload::workload) -
          inputs.workloads.begin();
      try {
        layers[i]["tensors"] =
            write_tensors(layer, staged, fmt::format("{}/{}", folder, written++));
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::bad_input) throw;
        reject(
            "{}: the layer '{}': {}. To export the kernels alone, export the list that `hone "
            "workloads` prints",
            model.name, printable(layer.name), error.what());
      }
    }
  }
  return models;
}

}  // namespace hone
