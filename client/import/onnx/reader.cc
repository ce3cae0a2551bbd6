#include "client/import/onnx/reader.h"

#include <algorithm>

#include "client/import/onnx/fields.h"
#include "client/import/onnx/inputs.h"
#include "client/import/onnx/stored_tensor.h"

namespace hone::onnx_file {
namespace {

constexpr int64_t kOldestOpset = 7;
constexpr int64_t kMostNodes = 1'000'000;
constexpr int kMostDepth = 32;

using Names = std::vector<std::string>;

bool is_standard(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

std::optional<int> opset_among(const std::vector<Message>& sets) {
  for (const Message& set : sets) {
    if (!is_standard(set.bytes(opset_proto::kDomain))) continue;
    const int64_t version = set.integer(opset_proto::kVersion);
    if (version < kOldestOpset)
      reject("its opset is {}, and Hone reads {} and later; onnx.version_converter can raise it",
             version, kOldestOpset);
    return static_cast<int>(std::min<int64_t>(version, INT32_MAX));
  }
  return std::nullopt;
}

// This is the model's own graph, or a function or a branch that is being inlined.
struct Scope {
  // Gives the graph's name for one that is read here.
  std::string resolve(const std::string& name) const {
    if (const auto own = names.find(name); own != names.end()) return own->second;
    return outer != nullptr ? outer->resolve(name) : name.empty() ? name : prefix + name;
  }
  std::string define(const std::string& name) {
    return name.empty() || depth == 0 ? name : names.try_emplace(name, prefix + name).first->second;
  }

  int opset = 0;
  int depth = 0;
  std::string prefix;
  const Scope* outer = nullptr;  // A branch reads the values round it.
  std::map<std::string, std::string> names;
  std::map<std::string, Message> arguments;  // These are the attributes of a function's call.
};

class Reader {
 public:
  Reader(const Message& model, Path folder, graph::Graph& graph)
      : folder_(std::move(folder)), graph_(graph) {
    using namespace function_proto;
    for (const Message& function : model.messages(model_proto::kFunctions))
      functions_[{function.bytes(kDomain), function.bytes(kName), function.bytes(kOverload)}] =
          function;
  }

  void add_constants(const Message& proto, Scope& scope) {
    for (const Message& tensor : proto.messages(graph_proto::kInitializers))
      graph_.add_constant(scope.define(tensor.text(tensor_proto::kName)),
                          stored_tensor(tensor, folder_));
    for (const Message& sparse : proto.messages(graph_proto::kSparseInitializers)) {
      const std::string name = sparse.message(sparse_proto::kValues).text(tensor_proto::kName);
      graph_.add_constant(scope.define(name), sparse_tensor(sparse, folder_));
    }
  }

  void add_nodes(const std::vector<Message>& nodes, Scope& scope) {
    if (scope.depth > kMostDepth)
      reject("its functions or subgraphs nest over {} deep", kMostDepth);
    if ((nodes_seen_ += std::ssize(nodes)) > kMostNodes) reject("it has over {} nodes", kMostNodes);
    for (const Message& node : nodes) add_node(node, scope);
  }

 private:
  // This is a node with the graph's names, and with its references to a function's attributes
  // followed.
  struct Call {
    std::string name;
    Names inputs;
    Names outputs;
    std::map<std::string, Message> attributes;
  };

  static Call call_of(const Message& node, Scope& scope) {
    Call call{node.text(node_proto::kName)};
    for (const std::string& name : node.texts(node_proto::kInputs))
      call.inputs.push_back(scope.resolve(name));
    for (const std::string& name : node.texts(node_proto::kOutputs))
      call.outputs.push_back(scope.define(name));
    if (!call.name.empty()) call.name.insert(0, scope.prefix);
    for (const Message& attribute : node.messages(node_proto::kAttributes)) {
      const std::string key = attribute.text(attribute_proto::kName);
      const std::string reference = attribute.text(attribute_proto::kReference);
      if (reference.empty()) call.attributes[key] = attribute;
      if (scope.arguments.contains(reference)) call.attributes[key] = scope.arguments.at(reference);
    }
    return call;
  }

  // Some writers leave out a value that is zero or empty, and give only its type.
  graph::Attribute attribute_of(const Message& proto) const {
    using namespace attribute_proto;
    const int64_t type = proto.integer(kType);
    graph::Attribute attribute{proto.integers(kIntegers), proto.floats(kFloats),
                               proto.texts(kTexts)};
    if (type == kOneInteger || (type == 0 && proto.has(kInteger)))
      attribute.integers = {proto.integer(kInteger)};
    if (type == kOneFloat || (type == 0 && proto.has(kFloat)))
      attribute.reals = proto.has(kFloat) ? proto.floats(kFloat) : Values{0};
    if (type == kOneText || (type == 0 && proto.has(kText))) attribute.texts = {proto.text(kText)};
    if (proto.has(kTensor)) attribute.tensor = stored_tensor(proto.message(kTensor), folder_);
    if (proto.has(kSparseTensor))
      attribute.tensor = sparse_tensor(proto.message(kSparseTensor), folder_);
    return attribute;
  }

  void add_node(const Message& proto, Scope& scope) {
    const Call call = call_of(proto, scope);
    const std::string_view domain = proto.bytes(node_proto::kDomain);
    const std::string_view op = proto.bytes(node_proto::kOp);
    if (const auto function = functions_.find({domain, op, proto.bytes(node_proto::kOverload)});
        function != functions_.end())
      return inline_function(function->second, call, scope);
    graph::Node node{
        .opset = scope.opset,
        .name = call.name,
        .op = is_standard(domain) ? std::string(op) : fmt::format("{}.{}", domain, op)};
    if (node.op == "If" && inline_branch(call, scope)) return;
    for (const auto& [key, attribute] : call.attributes) {
      node.attributes[key] = attribute_of(attribute);
      node.has_subgraph |= attribute.has(attribute_proto::kGraph);
      keep_inner_reads(attribute.message(attribute_proto::kGraph), scope, scope.depth);
    }
    graph_.add_node(std::move(node), call.inputs, call.outputs);
  }

  Scope inner_scope(const Call& call, const Scope& scope) {
    const std::string label = !call.name.empty()     ? call.name
                              : call.outputs.empty() ? ""
                                                     : call.outputs[0];
    return {scope.opset, scope.depth + 1, fmt::format("{}#{}/", printable(label, 200), ++calls_)};
  }

  // A result that is an input, or is given twice, needs a node to give it the caller's name.
  void inline_nodes(const std::vector<Message>& nodes, const Names& results, const Call& call,
                    Scope& inner) {
    if (call.outputs.size() > results.size())
      reject("the node '{}' has more outputs than what it calls", printable(call.name));
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      const bool is_outer =
          inner.outer != nullptr && graph_.find(inner.resolve(results[i])) != nullptr;
      if (!call.outputs[i].empty() && !is_outer) inner.names.emplace(results[i], call.outputs[i]);
    }
    add_nodes(nodes, inner);
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      if (call.outputs[i].empty() || graph_.find(call.outputs[i]) != nullptr) continue;
      graph_.add_node({.opset = inner.opset, .op = "Identity"}, {inner.resolve(results[i])},
                      {call.outputs[i]});
    }
  }

  void inline_function(const Message& function, const Call& call, const Scope& scope) {
    using namespace function_proto;
    Scope inner = inner_scope(call, scope);
    inner.opset = opset_among(function.messages(kOpsets)).value_or(scope.opset);
    inner.arguments = call.attributes;
    for (const Message& usual : function.messages(kDefaults))
      inner.arguments.emplace(usual.text(attribute_proto::kName), usual);
    const Names formals = function.texts(kInputs);
    for (size_t i = 0; i < formals.size(); ++i)
      inner.names[formals[i]] = i < call.inputs.size() ? call.inputs[i] : "";
    inline_nodes(function.messages(kNodes), function.texts(kOutputs), call, inner);
  }

  // The result is false unless the condition is a constant.
  bool inline_branch(const Call& call, const Scope& scope) {
    const graph::Value* condition = call.inputs.empty() ? nullptr : graph_.find(call.inputs[0]);
    if (condition == nullptr || !condition->scalar()) return false;
    const auto chosen =
        call.attributes.find(condition->scalar() != 0 ? "then_branch" : "else_branch");
    if (chosen == call.attributes.end()) return false;
    const Message branch = chosen->second.message(attribute_proto::kGraph);
    Scope inner = inner_scope(call, scope);
    inner.outer = &scope;
    inner.arguments = scope.arguments;
    add_constants(branch, inner);
    Names results;
    for (const Message& output : branch.messages(graph_proto::kOutputs))
      results.push_back(output.text(value_proto::kName));
    inline_nodes(branch.messages(graph_proto::kNodes), results, call, inner);
    return true;
  }

  void keep_inner_reads(const Message& inner, const Scope& scope, int depth) {
    if (depth > kMostDepth) reject("its functions or subgraphs nest over {} deep", kMostDepth);
    for (const Message& output : inner.messages(graph_proto::kOutputs))
      graph_.keep(scope.resolve(output.text(value_proto::kName)));
    for (const Message& node : inner.messages(graph_proto::kNodes)) {
      for (const std::string& name : node.texts(node_proto::kInputs))
        graph_.keep(scope.resolve(name));
      for (const Message& attribute : node.messages(node_proto::kAttributes)) {
        if (attribute.has(attribute_proto::kGraph))
          keep_inner_reads(attribute.message(attribute_proto::kGraph), scope, depth + 1);
      }
    }
  }

  Path folder_;
  graph::Graph& graph_;
  std::map<std::array<std::string_view, 3>, Message> functions_;
  int64_t nodes_seen_ = 0;
  int64_t calls_ = 0;
};

void read_model(const Message& model, const Path& folder, const InputSizes& given,
                graph::Graph& graph) {
  if (!model.has(model_proto::kGraph)) reject("this is not an ONNX model, or it is cut short");
  const std::optional<int> opset = opset_among(model.messages(model_proto::kOpsets));
  if (!opset) reject("it names no opset of the standard operators, so it may be cut short");
  const Message proto = model.message(model_proto::kGraph);
  Scope scope{*opset};
  Reader reader(model, folder, graph);
  reader.add_constants(proto, scope);
  add_inputs(proto, given, graph);
  reader.add_nodes(proto.messages(graph_proto::kNodes), scope);
  for (const Message& output : proto.messages(graph_proto::kOutputs))
    graph.add_output(output.text(value_proto::kName));
}

}  // namespace
}  // namespace hone::onnx_file

namespace hone {

graph::GraphAt onnx_reader(FileBytes bytes, const Path& file, const InputSizes& given) {
  return [bytes = std::move(bytes), file, given](const Shape& sizes) {
    InputSizes fixed = given;
    for (size_t i = 0; i < sizes.size(); ++i) fixed.sizes[given.ranges[i].name] = sizes[i];
    const auto graph = std::make_shared<graph::Graph>();
    graph->hold(bytes.owner());
    try {
      onnx_file::read_model(onnx_file::Message(bytes.view()), file.parent_path(), fixed, *graph);
    } catch (const Error& error) {
      reject("{}: {}", file.string(), error.what());
    }
    return graph;
  };
}

StatedPorts stated_ports(std::string_view bytes, const Path& file, const InputSizes& given) try {
  using namespace onnx_file;
  return ports_in(Message(bytes).message(model_proto::kGraph), given);
} catch (const Error& error) {
  reject("{}: {}", file.string(), error.what());
}

}  // namespace hone
