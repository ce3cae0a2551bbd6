#include "graph/ranges/ranged_layers.h"

#include <algorithm>

namespace hone::graph {

Layers find_layers(Samples samples, const LayerForm& form) {
  // The key is the name of a layer's output.
  std::map<std::string, std::vector<Workload>> workloads;
  Layers largest;
  for (const std::shared_ptr<const Graph>& graph : samples.graphs) {
    Layers own = find_layers(*graph, form);
    for (const ModelLayer& layer : own.layers)
      workloads[layer.operands.at(Role::output).value].push_back(layer.workload);
    if (graph == samples.graphs[0]) largest = std::move(own);
  }
  for (ModelLayer& layer : std::exchange(largest.layers, {})) {
    const std::string& output = layer.operands.at(Role::output).value;
    try {
      if (workloads.at(output).size() != samples.graphs.size())
        reject("it is another layer at some sizes than at others");
      std::vector<int> slots;
      layer.workload = ranged_workload(workloads.at(output), samples.formulas, slots);
      largest.layers.push_back(std::move(layer));
    } catch (const Error& error) {
      const std::deque<Node>& nodes = samples.graphs[0]->nodes();
      largest.untuned.push_back(
          {layer.name, std::ranges::find(nodes, layer.name, &Node::name)->op, error.what()});
    }
  }
  return largest;
}

}  // namespace hone::graph
