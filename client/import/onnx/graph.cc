#include "client/import/onnx/graph.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "client/import/onnx/constants.h"
#include "client/import/onnx/inference.h"
#include "client/import/onnx/stored_tensor.h"

namespace hone::graph {
namespace {

constexpr int64_t kOldestOpset = 7;
constexpr int kMostNodes = 1'000'000;

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

// Some exporters call every dynamic size "?", which does not make them equal.
std::string symbol_of(const onnx::TensorShapeProto::Dimension& size) {
  return size.dim_param() == "?" ? "" : size.dim_param();
}

int opset_of(const onnx::ModelProto& model) {
  for (const onnx::OperatorSetIdProto& set : model.opset_import()) {
    if (!is_standard(set.domain())) continue;
    if (set.version() < kOldestOpset)
      reject("its opset is {}, and Hone reads {} and later; onnx.version_converter can raise it",
             set.version(), kOldestOpset);
    return static_cast<int>(std::min<int64_t>(set.version(), INT32_MAX));
  }
  reject("it names no opset of the standard operators, so it may be cut short");
}

template <class Map>
void require_known(const Map& given, const std::set<std::string>& known, const char* flag,
                   const char* kind) {
  for (const auto& entry : given) {
    if (known.contains(entry.first)) continue;
    reject("{} names '{}', but the model's {} are: {}", flag, printable(entry.first), kind,
           known.empty() ? "none" : printable(join({known.begin(), known.end()}, ", "), 500));
  }
}

}  // namespace

Graph::Graph(std::string_view bytes, const Path& folder, const ModelOptions& options)
    : model_(std::make_unique<onnx::ModelProto>()), sizes_(options.sizes) {
  if (!model_->ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) || !model_->has_graph())
    reject("this is not an ONNX model, or it is cut short");
  const int opset = opset_of(*model_);
  const onnx::GraphProto& graph = model_->graph();
  if (graph.node_size() > kMostNodes) reject("it has over {} nodes", kMostNodes);
  for (const onnx::TensorProto& tensor : graph.initializer())
    hold(tensor, folder, define(tensor.name()));
  for (const onnx::SparseTensorProto& sparse : graph.sparse_initializer()) {
    Value& value = define(sparse.values().name());
    value.type = sparse.values().data_type();
    value.shape = plausible({sparse.dims().begin(), sparse.dims().end()});
    if (value.shape)
      make_constant(value, []() -> Values { reject("Hone does not read sparse tensors"); });
  }
  for (const auto* list : {&graph.value_info(), &graph.output()}) {
    for (const onnx::ValueInfoProto& info : *list) stated_[info.name()] = &info;
  }
  add_inputs(options);
  for (const onnx::NodeProto& node : graph.node()) add_node(node, opset, folder);
  for (const onnx::ValueInfoProto& output : graph.output()) {
    if (values_.contains(output.name())) values_.at(output.name()).is_output = true;
  }
}

Graph::~Graph() = default;

Value& Graph::define(const std::string& name) {
  const auto [entry, is_new] = values_.try_emplace(name, Value{name});
  if (!is_new) reject("it defines the value '{}' twice", printable(name));
  return entry->second;
}

// Old models list their weights as inputs too.
void Graph::add_inputs(const ModelOptions& options) {
  std::vector<const onnx::ValueInfoProto*> inputs;
  std::set<std::string> names;
  std::set<std::string> sizes;
  for (const onnx::ValueInfoProto& input : model_->graph().input()) {
    if (values_.contains(input.name())) continue;
    inputs.push_back(&input);
    names.insert(input.name());
    for (const auto& size : input.type().tensor_type().shape().dim()) {
      if (!symbol_of(size).empty()) sizes.insert(symbol_of(size));
    }
  }
  require_known(options.sizes, sizes, "--dim", "named sizes");
  require_known(options.input_shapes, names, "--input-shape", "inputs");
  // Those that were given go first, since their named sizes hold for the others too.
  std::stable_partition(inputs.begin(), inputs.end(),
                        [&](auto* input) { return options.input_shapes.contains(input->name()); });
  for (const onnx::ValueInfoProto* input : inputs) {
    Value& value = define(input->name());
    value.type = input->type().tensor_type().elem_type();
    if (!input->type().has_tensor_type()) continue;
    value.shape = plausible(input_shape(*input, options));
    if (!value.shape) reject("the input '{}' is too large", printable(value.name));
  }
}

Shape Graph::input_shape(const onnx::ValueInfoProto& input, const ModelOptions& options) {
  const std::string name = printable(input.name());
  const onnx::TypeProto::Tensor& type = input.type().tensor_type();
  const auto& sizes = type.shape().dim();
  if (const auto given = options.input_shapes.find(input.name());
      given != options.input_shapes.end()) {
    const Shape& shape = given->second;
    if (type.has_shape() && sizes.size() != std::ssize(shape))
      reject("the input '{}' has {} axes, but --input-shape gives {}", name, sizes.size(),
             shape.size());
    for (int axis = 0; axis < sizes.size(); ++axis) {
      const std::string symbol = symbol_of(sizes[axis]);
      if (options.sizes.contains(symbol) && options.sizes.at(symbol) != shape[axis]) {
        reject("--dim gives {} as {}, but --input-shape gives it as {} in the input '{}'",
               printable(symbol), options.sizes.at(symbol), shape[axis], name);
      }
      if (!symbol.empty()) sizes_.emplace(symbol, shape[axis]);
      if (sizes[axis].dim_value() > 0 && sizes[axis].dim_value() != shape[axis]) stated_.clear();
    }
    return shape;
  }
  if (!type.has_shape())
    reject("the input '{0}' has no shape; give it, as in --input-shape {0}=1x3x224x224", name);
  Shape shape;
  std::vector<std::string> example;
  std::vector<std::string> flags;
  bool all_named = true;
  for (const auto& size : sizes) {
    const std::string symbol = symbol_of(size);
    int64_t& known =
        shape.emplace_back(sizes_.contains(symbol) ? sizes_.at(symbol) : size.dim_value());
    if (known <= 0 && shape.size() == 1) {
      known = 1;
      if (!symbol.empty()) sizes_[symbol] = 1;
      notes_.push_back(fmt::format(
          "the batch of the input '{}' is dynamic, and taken as 1; {} sets it", name,
          symbol.empty() ? "--input-shape" : fmt::format("--dim {}=N", printable(symbol))));
    }
    example.push_back(known > 0 ? std::to_string(known) : "N");
    if (known <= 0) flags.push_back(fmt::format("--dim {}=N", printable(symbol)));
    all_named &= known > 0 || !symbol.empty();
  }
  if (flags.empty()) return shape;
  reject("the input '{0}' has dynamic sizes; give them with {1}--input-shape {0}={2}", name,
         all_named ? join(flags, " ") + ", or " : "", join(example, "x"));
}

void Graph::add_node(const onnx::NodeProto& proto, int opset, const Path& folder) {
  Node& node = nodes_.emplace_back(Node{&proto, nodes_.size(), opset, proto.name()});
  node.op = is_standard(proto.domain()) ? proto.op_type() : proto.domain() + "." + proto.op_type();
  if (node.name.empty() && proto.output_size() > 0) node.name = proto.output(0);
  for (const std::string& name : proto.input()) {
    if (!name.empty() && !values_.contains(name))
      reject("the node '{}' reads '{}', which nothing before it makes", printable(node.name),
             printable(name));
    Value* input = node.inputs.emplace_back(name.empty() ? nullptr : &values_.at(name));
    if (input != nullptr && (input->readers.empty() || input->readers.back() != &node))
      input->readers.push_back(&node);
  }
  for (const onnx::AttributeProto& attribute : proto.attribute()) keep_inner_reads(attribute.g());
  for (const std::string& name : proto.output()) {
    Value* output = node.outputs.emplace_back(name.empty() ? nullptr : &define(name));
    if (output != nullptr) output->producer = &node;
  }
  // A recurrent node may leave out its first output.
  if (node.outputs.empty()) node.outputs.emplace_back();
  if (node.outputs[0] == nullptr) node.outputs[0] = &define(fmt::format("{}{}", '\0', node.place));

  std::string cause = missing_shape(node);
  try {
    node.op == "Constant" ? read_constant(node, folder) : infer_outputs(node);
  } catch (const Error& error) {
    if (cause.empty())
      cause = fmt::format("shapes are lost at the {} node '{}': {}", printable(node.op),
                          printable(node.name), error.what());
  }
  for (Value* output : node.outputs) {
    if (output != nullptr && !output->shape) take_stated_shape(*output);
    if (output != nullptr && !output->shape) causes_[output] = cause;
  }
  if (!hides_nodes(node)) fold_constants(node);
}

void Graph::keep_inner_reads(const onnx::GraphProto& inner) {
  // Such a value cannot be fused away, just like an output of the graph.
  const auto keep = [&](const std::string& name) {
    if (values_.contains(name)) values_.at(name).is_output = true;
  };
  for (const onnx::ValueInfoProto& output : inner.output()) keep(output.name());
  for (const onnx::NodeProto& each : inner.node()) {
    for (const std::string& name : each.input()) keep(name);
    for (const onnx::AttributeProto& attribute : each.attribute()) keep_inner_reads(attribute.g());
  }
}

void Graph::take_stated_shape(Value& value) const {
  if (!stated_.contains(value.name)) return;
  const onnx::TypeProto::Tensor& type = stated_.at(value.name)->type().tensor_type();
  Shape shape;
  for (const auto& size : type.shape().dim()) {
    const auto named = sizes_.find(size.dim_param());
    shape.push_back(named != sizes_.end()  ? named->second
                    : size.has_dim_value() ? size.dim_value()
                                           : -1);
  }
  value.type = type.elem_type();
  if (type.has_shape()) value.shape = plausible(shape);
}

std::string Graph::missing_shape(const Node& node) const {
  for (const Value* input : node.inputs) {
    if (causes_.contains(input)) return causes_.at(input);
  }
  return "";
}

bool Graph::hides_nodes(const Node& node) const {
  const auto& attributes = node.proto->attribute();
  const auto& functions = model_->functions();
  return std::any_of(attributes.begin(), attributes.end(),
                     [](const auto& each) { return each.has_g(); }) ||
         std::any_of(functions.begin(), functions.end(), [&](const auto& each) {
           return each.domain() == node.proto->domain() && each.name() == node.proto->op_type();
         });
}

}  // namespace hone::graph
