#include "client/import/model.h"

#include <algorithm>
#include <fstream>

#include "base/error.h"
#include "base/text.h"
#include "client/import/onnx/fusion.h"
#include "client/import/onnx/graph.h"
#include "client/import/onnx/products.h"
#include "schema/ops/conv.h"
#include "schema/workload_rules.h"

namespace hone {
namespace {

using graph::Node;

// Why a node that is no layer still deserves a line, or empty.
std::string hidden_work(const Node& node, const graph::Graph& graph) {
  if (graph.hides_nodes(node)) return "Hone does not look inside subgraphs and functions";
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

void finish(graph::Draft& draft, const ModelOptions& options) {
  draft.bind(Role::input, *draft.input);
  if (draft.input->data && draft.workload().as<Conv>() != nullptr && options.layout == Layout::nhwc)
    draft.layer.caveat = "the caller turns the constant input to channels last";
  draft.layer.operands[Role::output] = {draft.output->name};
  std::ranges::sort(draft.nodes, {}, &Node::place);
  draft.nodes.erase(std::unique(draft.nodes.begin(), draft.nodes.end()), draft.nodes.end());
  for (const Node* node : draft.nodes) draft.layer.nodes.push_back(node->name);
  if (options.dtype) change_type(draft.layer, *options.dtype);
  validate(draft.workload());
}

// The last goes first, so that a sum of two layers becomes the residual of the later one.
void find_layers(const graph::Graph& graph, const ModelOptions& options, Model& model) {
  std::set<const Node*> taken;
  std::map<size_t, ModelLayer> layers;  // The key is the place of the layer's last node.
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    std::string reason =
        graph::is_product(*node) ? graph.missing_shape(*node) : hidden_work(*node, graph);
    if (graph::is_product(*node) && reason.empty()) try {
        graph::Draft draft = graph::draft_of(*node, options.dtype);
        graph::fuse(draft, options.layout.value_or(Layout::nchw), taken);
        finish(draft, options);
        taken.insert(draft.nodes.begin(), draft.nodes.end());
        layers.emplace(draft.nodes.back()->place, std::move(draft.layer));
      } catch (const Error& error) {
        reason = error.what();
      }
    if (reason.empty()) continue;
    model.untuned.push_back({node->name, node->op, reason});
    taken.insert(&*node);
  }
  std::ranges::reverse(model.untuned);
  for (auto& entry : layers) model.layers.push_back(std::move(entry.second));
  for (const Node& node : graph.nodes()) {
    if (!taken.contains(&node) && !node.output().data) ++model.others[node.op];
  }
}

}  // namespace

// Every writer starts with the version of the format, which is field 1 and a number.
bool is_model(const Path& file) {
  std::error_code ignored;
  return to_lower(file.extension().string()) == ".onnx" ||
         (std::filesystem::is_regular_file(file, ignored) && std::ifstream(file).get() == 8);
}

Model import_model(std::string_view bytes, const Path& file, const ModelOptions& options) try {
  const auto graph = std::make_shared<graph::Graph>(bytes, file.parent_path(), options);
  Model model{.name = file.string(), .notes = graph->notes(), .graph = graph};
  find_layers(*graph, options, model);
  return model;
} catch (const Error& error) {
  reject("{}: {}", file.string(), error.what());
}

}  // namespace hone
