#include "graph/lowering.h"

#include <algorithm>
#include <set>

#include "graph/evaluate.h"
#include "graph/layers/layers.h"
#include "graph/ops/rules.h"
#include "kernels/runtime/refusals.h"

namespace hone::graph {
namespace {

constexpr size_t kMostNamedNodes = 3;

// Lists, in the graph's order, the values that the outputs need. `sources_of` gives those that one
// is made of.
template <class Sources>
std::vector<const Value*> needed_values(const Graph& graph, Sources sources_of) {
  std::set<const Value*> seen;
  std::vector<const Value*> needed;
  for (std::vector<const Value*> waiting = graph.outputs(); !waiting.empty();) {
    const Value* value = waiting.back();
    waiting.pop_back();
    if (value == nullptr || !seen.insert(value).second) continue;
    needed.push_back(value);
    for (const Value* source : sources_of(*value)) waiting.push_back(source);
  }
  std::ranges::stable_sort(needed, {}, [](const Value* value) {
    return value->producer != nullptr ? value->producer->place + 1 : 0;
  });
  return needed;
}

std::vector<const Value*> inputs_of(const Value& value) {
  if (value.producer == nullptr) return {};
  return {value.producer->inputs.begin(), value.producer->inputs.end()};
}

Port port_of(const Value& value) {
  return {value.name, {.element = value.element().value(), .shape = value.shape.value()}};
}

// A kernel refuses constants with which a sum could wrap. The layer's nodes then add in int64.
bool kernel_takes_constants(const ModelLayer& layer) try {
  if (!limited_shape(layer.workload)) return true;
  std::map<Role, Bytes> constants;
  Addresses addresses;
  for (const auto& [role, operand] : layer.operands) {
    if (!operand.data) continue;
    constants[role] = encode(tensor_of(layer.workload, role), operand.data());
    addresses.set(role, constants[role].data());
  }
  require_exact_results(layer.workload, addresses);
  return true;
} catch (const Error&) {
  return false;
}

class Lowering {
 public:
  Lowering(const Graph& graph, Terms& terms) : graph_(graph), terms_(terms) {}

  void give(const Value& input, Term term) { known_[&input] = term; }

  // A layer whose kernel cannot stand for all its nodes is left to them.
  void use(const std::vector<ModelLayer>& layers) {
    for (const ModelLayer& layer : layers) {
      if (layer.caveat.empty() && !layer.unexported && kernel_takes_constants(layer))
        layers_[graph_.find(layer.operands.at(Role::output).value)] = &layer;
    }
  }

  std::vector<Term> results() {
    for (const Value* value :
         needed_values(graph_, [&](const Value& each) { return sources_of(each); })) {
      if (known_.contains(value)) continue;
      terms_.begin(layers_.contains(value)      ? layers_.at(value)->name
                   : value->producer != nullptr ? value->producer->name
                                                : value->name);
      if (value->data) {
        known_[value] = terms_.constant(value->type, value->shape.value(), value->data);
      } else if (layers_.contains(value)) {
        known_[value] = term_of(*layers_.at(value), value->shape.value());
      } else {
        add_node(*value->producer);
      }
    }
    std::vector<Term> all;
    for (const Value* output : graph_.outputs()) all.push_back(known_.at(output));
    return all;
  }

 private:
  std::vector<const Value*> sources_of(const Value& value) const {
    if (value.data) return {};
    if (!layers_.contains(&value)) return inputs_of(value);
    std::vector<const Value*> sources;
    for (const auto& [role, operand] : layers_.at(&value)->operands) {
      if (role != Role::output && !operand.data) sources.push_back(graph_.find(operand.value));
      for (const std::string& addend : operand.addends) sources.push_back(graph_.find(addend));
    }
    return sources;
  }

  Term term_of(const ModelLayer& layer, const Shape& shape) {
    std::map<Role, Term> operands;
    for (const Tensor& tensor : tensors_of(layer.workload)) {
      if (tensor.use == Use::output) continue;
      const Operand& operand = layer.operands.at(tensor.role);
      operands[tensor.role] =
          operand.data ? terms_.constant(type_of(tensor.element), tensor.shape, operand.data)
                       : known_.at(graph_.find(operand.value));
      for (const std::string& addend : operand.addends)
        operands[tensor.role] = operands[tensor.role] + known_.at(graph_.find(addend));
      if (!operand.is_transposed) continue;
      Shape order = counting(0, operands[tensor.role]->rank());
      std::swap(order.back(), order[order.size() - 2]);
      operands[tensor.role] = transpose(operands[tensor.role], order);
    }
    return kernel(layer.workload, operands, shape);
  }

  void add_node(const Node& node) {
    std::vector<Term> inputs(node.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (node.inputs[i] != nullptr) inputs[i] = known_.at(node.inputs[i]);
    }
    const std::vector<Term> outputs = expand(node, inputs, terms_);
    for (size_t i = 0; i < std::min(outputs.size(), node.outputs.size()); ++i)
      known_.emplace(node.outputs[i], outputs[i]);
  }

  const Graph& graph_;
  Terms& terms_;
  std::map<const Value*, const ModelLayer*> layers_;
  std::map<const Value*, Term> known_;
};

std::shared_ptr<Lowered> lower_at_fixed_sizes(std::shared_ptr<const Graph> graph) {
  require_runnable(*graph);
  auto lowered = std::make_shared<Lowered>(Lowered{std::move(graph)});
  const Graph& whole = *lowered->graph;
  const Layers found = find_layers(whole);
  Lowering lowering(whole, *lowered->terms);
  lowering.use(found.layers);
  for (const Value* input : whole.inputs()) {
    lowered->terms->begin(input->name);
    lowering.give(*input, lowered->terms->input(input->type, input->shape.value(),
                                                std::ssize(lowered->inputs)));
    lowered->inputs.push_back(port_of(*input));
  }
  for (const Value* output : whole.outputs()) lowered->outputs.push_back(port_of(*output));
  lowered->results = lowering.results();
  return lowered;
}

void find_formulas(Port& port, Samples& samples) {
  for (size_t axis = 0; axis < port.tensor.shape.size(); ++axis) {
    Shape sizes;
    for (const std::shared_ptr<const Graph>& graph : samples.graphs)
      sizes.push_back(graph->find(port.name)->shape.value()[axis]);
    const std::optional<int> slot = samples.formulas.fit(sizes);
    if (!slot)
      reject("Hone finds no formula in the ranges for axis {} of '{}'", axis, printable(port.name));
    port.slots.push_back(*slot);
  }
}

}  // namespace

void require_runnable(const Graph& graph) {
  // The key is the operator and the reason.
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> refused;
  const auto sources = [](const Value& value) {
    return value.numbers ? std::vector<const Value*>() : inputs_of(value);
  };
  for (const Value* value : needed_values(graph, sources)) {
    if (value->refusal.empty()) continue;
    std::vector<std::string>& names = refused[{printable(value->producer->op), value->refusal}];
    const std::string name = fmt::format("'{}'", printable(value->producer->name));
    if (names.empty() || names.back() != name) names.push_back(name);
  }
  std::vector<std::string> lines;
  for (auto& [cause, names] : refused) {
    const size_t more = names.size() - std::min(names.size(), kMostNamedNodes);
    names.resize(names.size() - more);
    lines.push_back(fmt::format("{} ({}{}): {}", cause.first, join(names, ", "),
                                more > 0 ? fmt::format(" and {} more", more) : "", cause.second));
  }
  for (const auto& [kind, ports] :
       {std::pair{"input", &graph.inputs()}, {"output", &graph.outputs()}}) {
    for (const Value* port : *ports) {
      if ((port->shape && port->element()) || (port->producer != nullptr && !refused.empty()))
        continue;
      lines.push_back(fmt::format("the {} '{}': Hone has no kernels for {}", kind,
                                  printable(port->name),
                                  port->shape ? type_text(port->type) : "what is no tensor"));
    }
  }
  if (graph.outputs().empty()) reject("it has no outputs");
  if (!lines.empty()) reject("it has what Hone cannot run:\n  {}", join(lines, "\n  "));
}

std::shared_ptr<const Lowered> lower(std::shared_ptr<const Graph> graph) {
  return lower_at_fixed_sizes(std::move(graph));
}

std::shared_ptr<const Lowered> lower(const SizeRanges& dims, const GraphAt& graph_at) {
  const std::shared_ptr<const Graph> largest = graph_at(largest_sizes(dims));
  if (dims.empty()) return lower(largest);
  require_runnable(*largest);
  const auto samples = std::make_shared<Samples>(dims, graph_at);
  const std::shared_ptr<Lowered> lowered = lower_at_fixed_sizes(samples->graphs[0]);
  for (const std::shared_ptr<const Graph>& other : std::span(samples->graphs).subspan(1))
    lowered->others.push_back(lower(other));
  for (std::vector<Port>* ports : {&lowered->inputs, &lowered->outputs}) {
    for (Port& port : *ports) find_formulas(port, *samples);
  }
  lowered->samples = samples;
  return lowered;
}

std::vector<Port> Lowered::at(std::vector<Port> ports, const Shape& sizes) const {
  const Shape values = samples ? samples->formulas.values_at(sizes) : Shape();
  for (Port& port : ports) {
    for (size_t axis = 0; axis < port.slots.size(); ++axis)
      port.tensor.shape[axis] = values[port.slots[axis]];
  }
  return ports;
}

// A shape may leave out its leading ones.
Shape Lowered::sizes_for(const std::vector<Shape>& shapes) const {
  Shape sizes = smallest_sizes(dims());
  for (size_t i = inputs.size(); i-- > 0;) {
    const std::vector<int>& slots = inputs[i].slots;
    for (size_t back = 1; back <= slots.size(); ++back) {
      if (const size_t slot = slots[slots.size() - back]; slot < sizes.size())
        sizes[slot] = back <= shapes[i].size() ? shapes[i][shapes[i].size() - back] : 1;
    }
  }
  require_within(dims(), sizes);
  return sizes;
}

std::vector<Values> plain_outputs(const Graph& graph, const std::vector<Values>& inputs) {
  Terms terms;
  Lowering lowering(graph, terms);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value& input = *graph.inputs().at(i);
    lowering.give(input,
                  terms.constant(input.type, input.shape.value(), [&, i] { return inputs[i]; }));
  }
  return evaluate(lowering.results());
}

}  // namespace hone::graph
