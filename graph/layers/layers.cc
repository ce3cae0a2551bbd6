#include "graph/layers/layers.h"

#include <algorithm>

#include "graph/layers/attention.h"
#include "graph/layers/fusion.h"
#include "graph/layers/low_bit.h"
#include "graph/layers/products.h"
#include "schema/ops/attention.h"
#include "schema/ops/conv.h"
#include "schema/workload_rules.h"

namespace hone::graph {
namespace {

// Why a node that is no layer still deserves a line, or empty.
std::string hidden_work(const Node& node) {
  if (node.has_subgraph)
    return "Hone does not look inside loops, or branches whose condition is not constant";
  if (!node.refusal.empty()) return node.refusal;
  for (const char* word : {"Attention", "Conv", "Einsum", "GRU", "Gemm", "LSTM", "MatMul", "RNN"}) {
    if (node.op.find(word) != std::string::npos) return "Hone has no workload for this operator";
  }
  return "";
}

// Hone does not quantise, so between floats and integers the weights no longer fit.
void change_type(ModelLayer& layer, DataType dtype) {
  Workload& workload = layer.workload;
  const Element input = dtype.input;
  // Attention has only floats, and weights in blocks have their own types.
  if (workload.as<Attention>() != nullptr && is_float(input)) {
    workload.dtype = dtype;
    workload.out = input;
  }
  if (workload.dtype == dtype || workload.op().product() == nullptr) return;
  if (!is_float(input) || !is_float(workload.dtype.input)) {
    const auto lacking = [=, own = workload.dtype]() -> Values {
      reject("its weights are {}, and Hone does not convert them to {}", name(own), name(dtype));
    };
    std::erase_if(layer.operands, [](const auto& entry) { return is_quantisation(entry.first); });
    layer.operands[Role::weights].data = lacking;
  }
  workload.dtype = dtype;
  workload.out = dtype == DataType::b1 ? Element::f32 : input;
  workload.quant = is_eight_bit(input) ? Quant::channel : Quant::none;
}

// This is a layer with the nodes that it stands for.
using Covering = std::pair<ModelLayer, std::vector<const Node*>>;

// Hone does not quantise attention or requantise blocks, but can time their products in any type.
bool stays_plain(const Node& node, const LayerForm& form) {
  return is_product(node) && (form.is_for_gpu || (form.dtype && !is_float(form.dtype->input)));
}

Covering product_at(const Node& node, const LayerForm& form, const std::set<const Node*>& taken) {
  const auto& [layout, dtype, is_for_gpu] = form;
  const std::optional<Draft> low_bit = stays_plain(node, form) ? std::nullopt : low_bit_draft(node);
  Draft draft = low_bit ? *low_bit : draft_of(node, dtype, true);
  fuse(draft, layout, taken);
  if (!draft.silence_dead_channels()) {
    draft = draft_of(node, dtype, false);
    fuse(draft, layout, taken);
  }
  draft.bind(Role::input, *draft.input);
  if (draft.input->data && draft.workload().as<Conv>() != nullptr && layout == Layout::nhwc)
    draft.layer.caveat = "the caller turns the constant input to channels last";
  draft.layer.operands[Role::output] = {draft.output->name};
  return {std::move(draft.layer), std::move(draft.nodes)};
}

Covering layer_at(const Node& node, const LayerForm& form, const std::set<const Node*>& taken) {
  if (form.is_for_gpu && !is_product(node)) reject("it runs only on a CPU");
  Covering found;
  auto& [layer, nodes] = found;
  if (std::optional<AttentionLayer> attention =
          stays_plain(node, form) ? std::nullopt : attention_ending_at(node)) {
    found = {std::move(attention->layer), std::move(attention->nodes)};
    layer.operands[Role::output] = {node.output().name};
  } else {
    found = product_at(node, form, taken);
  }
  std::ranges::sort(nodes, {}, &Node::place);
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  for (const Node* each : nodes) layer.nodes.push_back(each->name);
  if (form.dtype) change_type(layer, *form.dtype);
  validate(layer.workload);
  return found;
}

}  // namespace

// The last goes first, so that a sum of two layers becomes the residual of the later one.
Layers find_layers(const Graph& graph, const LayerForm& form) {
  Layers found;
  std::set<const Node*> taken;
  std::map<size_t, ModelLayer> layers;  // The key is the place of the layer's last node.
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (taken.contains(&*node)) continue;
    const bool is_heart =
        is_product(*node) || node->op == "hone.Attention" || node->op == "hone.MatMulNBits";
    std::string reason = is_heart ? graph.missing_shape(*node) : hidden_work(*node);
    if (is_heart && reason.empty()) try {
        auto [layer, nodes] = layer_at(*node, form, taken);
        taken.insert(nodes.begin(), nodes.end());
        layers.emplace(nodes.back()->place, std::move(layer));
      } catch (const Error& error) {
        reason = error.what();
      }
    if (reason.empty()) continue;
    found.untuned.push_back({node->name, node->op, reason});
    taken.insert(&*node);
  }
  std::ranges::reverse(found.untuned);
  for (auto& entry : layers) found.layers.push_back(std::move(entry.second));
  for (const Node& node : graph.nodes()) {
    if (!taken.contains(&node) && !node.output().data) ++found.others[node.op];
    found.unread_nodes += graph.missing_shape(node).empty() ? 0 : 1;
  }
  return found;
}

}  // namespace hone::graph
