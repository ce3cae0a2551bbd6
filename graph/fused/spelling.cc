#include "graph/fused/spelling.h"

#include <algorithm>

#include "graph/evaluate.h"
#include "graph/ops/rules.h"

namespace hone::graph {
namespace {

constexpr int kSpeltOpset = 23;

const Fused* fused_named(const std::string& op) {
  static const std::map<std::string, Fused> all = [] {
    std::map<std::string, Fused> listed;
    for (const auto some : {fused_attentions, fused_decoders, fused_layers}) {
      for (const Fused& fused : some()) listed.emplace(fused.op, fused);
    }
    return listed;
  }();
  const auto found = all.find(op);
  return found == all.end() ? nullptr : &found->second;
}

}  // namespace

bool spell_out(Node& node, const Names& inputs, const Names& outputs, Graph& graph) {
  const Fused* fused = fused_named(node.op);
  if (fused == nullptr) return false;
  Spelling spelling(node, inputs, outputs, graph);
  try {
    if (const std::string fault = unknown_attribute(node, fused->attributes); !fault.empty())
      reject("{}", fault);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (spelling.has(i)) spelling.value(i);
    }
    fused->spell(spelling);
  } catch (const Error& error) {
    node.refusal = error.what();
    return false;
  }
  std::move(spelling).add_to(graph);
  return true;
}

const Value& Spelling::value(size_t index) const {
  const Value* found = has(index) ? graph_.find(input(index)) : nullptr;
  if (found == nullptr) reject("it lacks input {}", index + 1);
  if (!found->shape) reject("the shape of its input '{}' is not known", printable(found->name));
  return *found;
}

Shape Spelling::shape(size_t index, size_t rank) const {
  Shape own = value(index).shape.value();
  if (own.size() != rank)
    reject("its input '{}' is {}, but needs {} axes", printable(input(index)), shape_text(own),
           rank);
  return own;
}

std::string Spelling::fresh_name() {
  return fmt::format("{}#{}/{}", printable(node_.name, 200), node_.place, names_++);
}

Names Spelling::add_several(const std::string& op, const Names& inputs, NodeAttributes attributes,
                            Names names) {
  for (std::string& name : names) name = name.empty() ? fresh_name() : name;
  nodes_.push_back({{.opset = kSpeltOpset,
                     .name = fmt::format("{}/{}", node_.name, op.substr(op.rfind('.') + 1)),
                     .op = op,
                     .attributes = std::move(attributes)},
                    inputs,
                    names});
  return names;
}

std::string Spelling::add(const std::string& op, const Names& inputs, NodeAttributes attributes,
                          std::string name) {
  return add_several(op, inputs, std::move(attributes), {std::move(name)})[0];
}

std::string Spelling::plus(const std::string& first, const std::string& second) {
  return second.empty() ? first : add("Add", {first, second});
}

std::string Spelling::reshaped(const std::string& name, const Shape& shape, std::string result) {
  return add("Reshape", {name, integers(shape)}, {{"allowzero", integer_attribute(1)}},
             std::move(result));
}

std::string Spelling::constant(Type type, Shape shape, Data data) {
  return constants_
      .emplace_back(fresh_name(), StoredTensor{type, std::move(shape), std::move(data)})
      .first;
}

std::string Spelling::scalar(Type type, double number) {
  return constant(type, {}, [=] { return Values{cast_number(Type::f64, type, number)}; });
}

std::string Spelling::integers(const Shape& list) {
  return constant(Type::s64, {std::ssize(list)}, [=] { return Values(list.begin(), list.end()); });
}

void Spelling::finish(const std::string& name) {
  if (nodes_.empty() || nodes_.back().outputs[0] != name ||
      std::ranges::count(outputs_, name) > 0) {
    add("Identity", {name}, {}, output(0));
  } else if (!output(0).empty()) {
    nodes_.back().outputs[0] = output(0);
  }
}

void Spelling::add_to(Graph& graph) && {
  for (auto& [name, tensor] : constants_) graph.add_constant(name, std::move(tensor));
  for (Pending& each : nodes_) graph.add_node(std::move(each.node), each.inputs, each.outputs);
}

}  // namespace hone::graph
