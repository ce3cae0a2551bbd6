#include "graph/layers/layers.h"

#include <algorithm>

#include "graph/layers/fusion.h"
#include "graph/layers/products.h"
#include "schema/ops/conv.h"
#include "schema/workload_rules.h"

namespace hone::graph {
namespace {

// Why a node that is no layer still deserves a line, or empty.
std::string hidden_work(const Node& node) {
  if (node.has_subgraph)
    return "Hone does not look inside loops, or branches whose condition is not constant";
  for (const char* word : {"Attention", "Conv", "Einsum", "GRU", "Gemm", "LSTM", "MatMul", "RNN"}) {
    if (node.op.find(word) != std::string::npos) return "Hone has no workload for this operator";
  }
  return "";
}

// Hone does not quantise, so between floats and integers the weights no longer fit.
void change_type(ModelLayer& layer, DataType dtype) {
  Workload& workload = layer.workload;
  if (workload.dtype == dtype) return;
  const Element input = dtype.input;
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

void finish(Draft& draft, Layout layout, std::optional<DataType> dtype) {
  draft.bind(Role::input, *draft.input);
  if (draft.input->data && draft.workload().as<Conv>() != nullptr && layout == Layout::nhwc)
    draft.layer.caveat = "the caller turns the constant input to channels last";
  draft.layer.operands[Role::output] = {draft.output->name};
  std::ranges::sort(draft.nodes, {}, &Node::place);
  draft.nodes.erase(std::unique(draft.nodes.begin(), draft.nodes.end()), draft.nodes.end());
  for (const Node* node : draft.nodes) draft.layer.nodes.push_back(node->name);
  if (dtype) change_type(draft.layer, *dtype);
  validate(draft.workload());
}

}  // namespace

// The last goes first, so that a sum of two layers becomes the residual of the later one.
Layers find_layers(const Graph& graph, Layout layout, std::optional<DataType> dtype) {
  Layers found;
  std::set<const Node*> taken;
  std::map<size_t, ModelLayer> layers;  // The key is the place of the layer's last node.
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    std::string reason = is_product(*node) ? graph.missing_shape(*node) : hidden_work(*node);
    if (is_product(*node) && reason.empty()) try {
        Draft draft = draft_of(*node, dtype, true);
        fuse(draft, layout, taken);
        if (!draft.silence_dead_channels()) {
          draft = draft_of(*node, dtype, false);
          fuse(draft, layout, taken);
        }
        finish(draft, layout, dtype);
        taken.insert(draft.nodes.begin(), draft.nodes.end());
        layers.emplace(draft.nodes.back()->place, std::move(draft.layer));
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
