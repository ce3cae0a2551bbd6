#include "graph/graph.h"

#include <algorithm>

#include "base/resources.h"
#include "graph/evaluate.h"
#include "graph/fused/spelling.h"
#include "graph/ops/rules.h"

namespace hone::graph {
namespace {

// Large constants are computed by recursion, and anew for each reader.
constexpr int64_t kMostSteps = 64;
// A small constant is computed at once, unless that takes tensors larger than this.
constexpr int64_t kMostEagerWork = 1 << 22;

// Sets its data, and its numbers if it is small and they can be had.
void make_constant(Value& value, Data data, bool is_cheap) {
  value.data = [data = std::move(data), &value] {
    if (value.numbers) return *value.numbers;
    try {
      if (value.elements() > kMostEagerWork) require_memory(value.elements() * 16, "reading it");
      Values values = data();
      if (std::ssize(values) != value.elements())
        reject("it has {} values, but needs {}", values.size(), value.elements());
      return values;
    } catch (const Error& error) {
      fail(error.kind(), "the tensor '{}': {}", printable(value.name), error.what());
    }
  };
  if (value.elements() > kMostEagerElements || !is_cheap) return;
  try {
    value.numbers = value.data();
  } catch (const Error&) {
    // Whoever needs them will hear why.
  }
}

// The node's inputs are constants where they can be.
std::vector<Term> expand_alone(const Node& node, Terms& terms) {
  std::vector<Term> inputs(node.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.inputs[i] == nullptr) continue;
    const Value& value = node.shaped(i);
    inputs[i] = value.data ? terms.constant(value.type, value.shape.value(), value.data)
                           : terms.input(value.type, value.shape.value());
  }
  return expand(node, inputs, terms);
}

std::string refusal_of(Term output) {
  const std::vector<bool> is_needed = needed_by({output}, true);
  for (const Operation& operation : output->terms->all()) {
    if (!is_needed[operation.place] || output->is_constant) continue;
    if (operation.kind == Kind::opaque) return operation.reason;
    if (!element_of(operation.type)) return "Hone has no kernels for " + type_text(operation.type);
  }
  return "";
}

void fold(const Node& node, size_t index, Term term) {
  Value& output = *node.outputs[index];
  output.steps = 1;
  for (const Value* input : node.inputs) {
    if (input != nullptr && input->data && !input->numbers)
      output.steps = std::min(output.steps + input->steps, kMostSteps + 1);
  }
  const std::vector<bool> is_needed = needed_by({term}, false);
  const bool is_cheap = std::ranges::none_of(term->terms->all(), [&](const Operation& each) {
    return is_needed[each.place] && each.elements() > kMostEagerWork;
  });
  // A shape needs none of its input's numbers.
  if (term->kind == Kind::constant && term->place >= node.inputs.size()) output.steps = 1;
  const auto data = [&node, index, steps = output.steps] {
    if (steps > kMostSteps) reject("over {} nodes go into it", kMostSteps);
    Terms terms;
    return evaluate(expand_alone(node, terms)[index]);
  };
  make_constant(output, data, is_cheap);
}

}  // namespace

Value& Graph::define(const std::string& name) {
  const auto [entry, is_new] = values_.try_emplace(name, Value{name});
  if (!is_new) reject("it defines the value '{}' twice", printable(name));
  return entry->second;
}

const Value* Graph::find(const std::string& name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? nullptr : &found->second;
}

void Graph::add_input(const std::string& name, Type type, std::optional<Shape> shape) {
  Value& value = define(name);
  value.type = type;
  value.shape = std::move(shape);
  inputs_.push_back(&value);
}

void Graph::add_constant(const std::string& name, StoredTensor tensor) {
  Value& value = define(name);
  value.type = tensor.type;
  value.shape = plausible(tensor.shape);
  if (!value.shape) reject("the tensor '{}' has impossible sizes", printable(name));
  make_constant(value, std::move(tensor.data), true);
}

void Graph::add_output(const std::string& name) {
  if (find(name) == nullptr) reject("nothing makes its output '{}'", printable(name));
  keep(name);
  outputs_.push_back(find(name));
}

void Graph::keep(const std::string& name) {
  if (values_.contains(name)) values_.at(name).is_output = true;
}

void Graph::add_node(Node given, const std::vector<std::string>& inputs,
                     const std::vector<std::string>& outputs) {
  given.place = nodes_.size();
  if (given.name.empty() && !outputs.empty()) given.name = outputs[0];
  if (spell_out(given, inputs, outputs, *this)) return;
  Node& node = nodes_.emplace_back(std::move(given));
  for (const std::string& name : inputs) {
    if (!name.empty() && !values_.contains(name))
      reject("the node '{}' reads '{}', which nothing before it makes", printable(node.name),
             printable(name));
    Value* input = node.inputs.emplace_back(name.empty() ? nullptr : &values_.at(name));
    if (input != nullptr && (input->readers.empty() || input->readers.back() != &node))
      input->readers.push_back(&node);
  }
  while (!node.inputs.empty() && node.inputs.back() == nullptr) node.inputs.pop_back();
  for (const std::string& name : outputs)
    node.outputs.push_back(name.empty() ? nullptr : &define(name));
  // A recurrent node may leave out its first output.
  if (node.outputs.empty()) node.outputs.emplace_back();
  if (node.outputs[0] == nullptr) node.outputs[0] = &define(fmt::format("{}{}", '\0', node.place));
  for (Value* output : node.outputs) {
    if (output != nullptr) output->producer = &node;
  }
  infer_outputs(node);
}

void Graph::infer_outputs(const Node& node) {
  std::string cause = missing_shape(node);
  std::string refusal = refusal_by_name(node);
  std::string fault = "Hone has no rule for its output's shape";
  Terms terms;
  std::vector<Term> results;
  try {
    if (cause.empty()) results = expand_alone(node, terms);
  } catch (const Error& error) {
    fault = error.what();
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    Value* output = node.outputs[i];
    if (output == nullptr) continue;
    output->refusal = refusal;
    if (i < results.size()) {
      output->type = results[i]->type;
      output->shape = results[i]->shape;
      if (refusal.empty()) output->refusal = refusal_of(results[i]);
      if (refusal.empty() && results[i]->is_constant) fold(node, i, results[i]);
    } else {
      if (refusal.empty() && cause.empty()) output->refusal = fault;
      if (stated_.contains(output->name)) {
        output->type = stated_.at(output->name).type;
        output->shape = stated_.at(output->name).shape;
      }
    }
    if (!output->shape) {
      causes_[output] = !cause.empty()
                            ? cause
                            : fmt::format("shapes are lost at the {} node '{}': {}",
                                          printable(node.op), printable(node.name), fault);
    } else if (!output->data && !node.inputs.empty() && !node.has_subgraph &&
               !node.op.starts_with("Random") && std::ranges::all_of(node.inputs, [](auto* each) {
                 return each == nullptr || each->data;
               })) {
      // It is a constant all the same, and its layer can be tuned.
      make_constant(
          *output, [output]() -> Values { reject("{}", output->refusal); }, false);
    }
  }
}

std::string Graph::missing_shape(const Node& node) const {
  for (const Value* input : node.inputs) {
    if (causes_.contains(input)) return causes_.at(input);
  }
  return "";
}

}  // namespace hone::graph
