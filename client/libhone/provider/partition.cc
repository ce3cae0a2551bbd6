#include "client/libhone/provider/partition.h"

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <set>

#include "graph/layers/layers.h"
#include "schema/workload_rules.h"

namespace hone::provider {
namespace {

constexpr int64_t kMostPartBytes = 1'500'000'000;  // A part is written as one ONNX file.

using Stated = std::map<std::string, graph::StatedValue>;

int64_t probed_size(const ListedValue& value, size_t axis, size_t probe, const InputSizes& given) {
  constexpr std::array<int64_t, 2> kBatches = {1, 2};
  constexpr std::array<int64_t, 2> kLengths = {64, 96};
  constexpr std::array<int64_t, 2> kSides = {224, 256};
  const Shape& shape = value.shape.value();
  const std::string& symbol = value.symbols[axis];
  if (shape[axis] >= 0) return shape[axis];
  if (given.sizes.contains(symbol)) return given.sizes.at(symbol);
  const bool is_image = shape.size() == 4 && shape[2] < 0 && shape[3] < 0;
  const int64_t usual = (axis == 0 ? kBatches : is_image ? kSides : kLengths)[probe];
  const auto range = std::ranges::find(given.ranges, symbol, &SizeRange::name);
  if (range == given.ranges.end()) return usual;
  return std::clamp(usual, range->least + static_cast<int64_t>(probe),
                    range->most - 1 + static_cast<int64_t>(probe));
}

// After a size that depends on the data, ONNX Runtime often knows no shapes. A convolution's
// weights then tell that of its input.
std::map<std::string, ListedValue> with_inferred_shapes(const Listing& listing) {
  std::map<std::string, ListedValue> values = listing.values;
  for (const ListedNode& node : listing.nodes) {
    if ((node.op != "Conv" && node.op != "ConvTranspose") || !node.domain.empty()) continue;
    ListedValue& input = values.at(node.inputs.at(0));
    const Shape weights = values.at(node.inputs.at(1)).shape.value_or(Shape());
    if (weights.size() < 3 || (input.shape && input.shape->size() != weights.size())) continue;
    const auto groups = node.attributes.find("group");
    input.shape = input.shape.value_or(Shape(weights.size(), -1));
    input.symbols.resize(weights.size());
    (*input.shape)[1] =
        node.op == "ConvTranspose"
            ? weights[0]
            : weights[1] *
                  (groups != node.attributes.end() ? groups->second.value.integers.at(0) : 1);
  }
  return values;
}

Stated probed_values(const Listing& listing, size_t probe, const InputSizes& given) {
  Stated stated;
  for (const auto& [name, value] : with_inferred_shapes(listing)) {
    Shape shape = value.shape.value_or(Shape());
    for (size_t axis = 0; axis < shape.size(); ++axis)
      shape[axis] = probed_size(value, axis, probe, given);
    stated[name] = {value.type, value.shape ? graph::plausible(shape) : std::nullopt};
  }
  return stated;
}

// What the nodes read from others becomes an input or a constant.
std::unique_ptr<graph::Graph> graph_of(const Listing& listing, const std::vector<size_t>& nodes,
                                       const Stated& stated) {
  auto graph = std::make_unique<graph::Graph>();
  const auto opset = static_cast<int>(listing.opsets.contains("") ? listing.opsets.at("") : 0);
  for (const size_t place : nodes) {
    const ListedNode& listed = listing.nodes[place];
    for (const std::string& name : listed.inputs) {
      if (name.empty() || graph->find(name) != nullptr) continue;
      if (listing.values.at(name).bytes) {
        graph->add_constant(name, listing.values.at(name).tensor());
      } else {
        graph->add_input(name, stated.at(name).type, stated.at(name).shape);
      }
    }
    for (const std::string& name : listed.outputs) {
      if (!name.empty()) graph->state(name, stated.at(name));
    }
    graph::Node node{.opset = opset,
                     .name = listed.name,
                     .op = listed.domain.empty() ? listed.op : listed.domain + "." + listed.op,
                     .has_subgraph = listed.has_subgraph};
    for (const auto& [key, attribute] : listed.attributes) node.attributes[key] = attribute.value;
    graph->add_node(std::move(node), listed.inputs, listed.outputs);
  }
  return graph;
}

// A fused operator is several nodes of the graph, of which any may be refused.
std::string refusal_in(const graph::Graph& graph, const ListedNode& node) {
  std::set<const graph::Value*> seen = {nullptr};
  for (const std::string& name : node.inputs) {
    const graph::Value* input = graph.find(name);
    if (input != nullptr && !input->shape) return "an input's shape is not known before a run";
    seen.insert(input);
  }
  std::vector<const graph::Value*> waiting;
  waiting.reserve(node.outputs.size());
  for (const std::string& name : node.outputs) waiting.push_back(graph.find(name));
  while (!waiting.empty()) {
    const graph::Value* value = waiting.back();
    waiting.pop_back();
    if (!seen.insert(value).second || value->producer == nullptr) continue;
    if (!value->refusal.empty()) return value->refusal;
    waiting.insert(waiting.end(), value->producer->inputs.begin(), value->producer->inputs.end());
  }
  return "";
}

class Partitioner {
 public:
  Partitioner(const Listing& listing, const InputSizes& given)
      : listing_(listing), refusals_(listing.nodes.size()) {
    std::vector<size_t> all;
    for (const ListedNode& node : listing.nodes) {
      for (const std::string& name : node.outputs) {
        if (!name.empty()) producers_[name] = all.size();
      }
      for (const auto* names : {&node.inputs, &node.inner_reads}) {
        for (const std::string& name : *names) readers_[name].push_back(all.size());
      }
      all.push_back(all.size());
    }
    for (size_t probe = 0; probe < probes_.size(); ++probe) {
      probes_[probe] = probed_values(listing, probe, given);
      const std::unique_ptr<graph::Graph> whole = graph_of(listing, all, probes_[probe]);
      for (auto& [name, stated] : probes_[probe]) {
        if (const graph::Value* value = whole->find(name)) stated = {value->type, value->shape};
      }
      if (probe > 0) continue;
      for (const size_t place : all) refusals_[place] = refusal_in(*whole, listing.nodes[place]);
    }
  }

  // A node that runs in the whole graph may not run in a part, where a shape that it reads has
  // become an input. So the parts are formed again until all hold.
  Partition result() && {
    Partition found;
    for (bool is_settled = false; !std::exchange(is_settled, true);) {
      found.parts.clear();
      for (std::vector<size_t>& nodes : components()) {
        Part part{std::move(nodes)};
        is_settled &= examine(part);
        if (part.macs > 0) found.parts.push_back(std::move(part));
      }
    }
    for (size_t place = 0; place < refusals_.size(); ++place) {
      if (!is_taken(place)) found.refusals[refusals_[place]].push_back(listing_.nodes[place].op);
    }
    return found;
  }

 private:
  bool is_taken(size_t place) const { return refusals_[place].empty(); }

  // A node's stage counts the times that a path to it leaves Hone, so no path between two nodes of
  // one stage does.
  std::vector<std::vector<size_t>> components() const {
    std::vector<int64_t> stages(refusals_.size());
    boost::disjoint_sets_with_storage<> sets(refusals_.size());
    int64_t bytes = 0;
    int64_t least_stage = 0;
    int64_t last_stage = 0;
    for (size_t place = 0; place < stages.size(); ++place) {
      std::vector<size_t> sources;
      for (const auto* names :
           {&listing_.nodes[place].inputs, &listing_.nodes[place].inner_reads}) {
        for (const std::string& name : *names) {
          if (producers_.contains(name)) sources.push_back(producers_.at(name));
          const auto size =
              name.empty() ? 0 : std::ssize(listing_.values.at(name).bytes.value_or(""));
          if ((bytes += size) <= kMostPartBytes) continue;
          bytes = size;
          least_stage = last_stage + 1;
        }
      }
      stages[place] = least_stage;
      for (const size_t source : sources)
        stages[place] = std::max(stages[place],
                                 stages[source] + (is_taken(source) && !is_taken(place) ? 1 : 0));
      last_stage = std::max(last_stage, stages[place]);
      for (const size_t source : sources) {
        if (is_taken(source) && is_taken(place) && stages[source] == stages[place])
          sets.union_set(source, place);
      }
    }
    std::vector<std::vector<size_t>> all(stages.size());
    for (size_t place = 0; place < stages.size(); ++place) {
      if (is_taken(place)) all[sets.find_set(place)].push_back(place);
    }
    std::erase(all, std::vector<size_t>());
    std::ranges::sort(all);
    return all;
  }

  bool leaves(const std::string& name, const Part& part) const {
    const auto is_outside = [&](size_t reader) {
      return !std::ranges::binary_search(part.nodes, reader);
    };
    return std::ranges::count(listing_.outputs, name) > 0 ||
           (readers_.contains(name) && std::ranges::any_of(readers_.at(name), is_outside));
  }

  // Fills the part in. The result is false if some of its nodes have to go.
  bool examine(Part& part) {
    const std::unique_ptr<graph::Graph> graph = graph_of(listing_, part.nodes, probes_[0]);
    for (const size_t place : part.nodes) {
      refusals_[place] = refusal_in(*graph, listing_.nodes[place]);
      for (const std::string& name : listing_.nodes[place].outputs) {
        if (name.empty() || !is_taken(place) || !leaves(name, part)) continue;
        const graph::Value& value = *graph->find(name);
        if (value.data || !value.element())
          refusals_[place] = "ONNX Runtime needs its result, which is a shape or of another type";
        part.outputs.push_back(name);
        graph->add_output(name);
      }
    }
    if (!std::ranges::all_of(part.nodes, [&](size_t place) { return is_taken(place); }))
      return false;
    for (const graph::Value* input : graph->inputs()) {
      const Shape& first = input->shape.value();
      const Shape second = probes_[1].at(input->name).shape.value_or(Shape());
      part.inputs.push_back({input->name, {first, second.size() == first.size() ? second : first}});
    }
    for (const ModelLayer& layer : graph::find_layers(*graph).layers)
      part.macs += layer.workload.macs();
    return true;
  }

  const Listing& listing_;
  std::vector<std::string> refusals_;  // Each node has one, which is empty while Hone takes it.
  std::map<std::string, size_t> producers_;
  std::map<std::string, std::vector<size_t>> readers_;
  std::array<Stated, 2> probes_;
};

}  // namespace

Partition partition(const Listing& listing, const InputSizes& given) {
  constexpr int64_t kFirstOpset = 7;
  if (!listing.opsets.contains("") || listing.opsets.at("") < kFirstOpset)
    reject("Hone reads opsets from {} on", kFirstOpset);
  return Partitioner(listing, given).result();
}

}  // namespace hone::provider
