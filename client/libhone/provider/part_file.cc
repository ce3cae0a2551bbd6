#include "client/libhone/provider/part_file.h"

#include <set>

#include "client/import/onnx/fields.h"
#include "client/import/onnx/wire.h"

namespace hone::provider {
namespace {

using namespace onnx_file;
using Writer = WireWriter;

// Before this version, a constant has to be an input too.
constexpr int64_t kLeastIrVersion = 4;

void write_tensor(Writer tensor, const std::string& name, const ListedValue& value) {
  for (const int64_t size : value.shape.value()) tensor.add_integer(tensor_proto::kDims, size);
  tensor.add_integer(tensor_proto::kDataType, static_cast<int>(value.type));
  tensor.add_bytes(tensor_proto::kName, name);
  tensor.add_bytes(tensor_proto::kRawData, value.bytes.value_or(""));
}

void write_attribute(Writer proto, const std::string& key, const ListedAttribute& attribute) {
  using namespace attribute_proto;
  const auto& [kind, value, tensor] = attribute;
  proto.add_bytes(kName, key);
  proto.add_integer(kType, kind);
  for (const int64_t each : value.integers)
    proto.add_integer(kind == kOneInteger ? kInteger : kIntegers, each);
  for (const double each : value.reals)
    proto.add_float(kind == kOneFloat ? kFloat : kFloats, static_cast<float>(each));
  for (const std::string& each : value.texts)
    proto.add_bytes(kind == kOneText ? kText : kTexts, each);
  if (kind == kOneTensor) write_tensor({proto, kTensor}, "", tensor);
}

void write_node(Writer proto, const ListedNode& node) {
  for (const std::string& name : node.inputs) proto.add_bytes(node_proto::kInputs, name);
  for (const std::string& name : node.outputs) proto.add_bytes(node_proto::kOutputs, name);
  proto.add_bytes(node_proto::kName, node.name);
  proto.add_bytes(node_proto::kOp, node.op);
  proto.add_bytes(node_proto::kDomain, node.domain);
  for (const auto& [key, attribute] : node.attributes)
    write_attribute({proto, node_proto::kAttributes}, key, attribute);
}

// `sizes_named` counts the names that were made up. The model's own would be no help where they
// are formulas, of terms that the part may lack.
void write_port(Writer info, const std::string& name, const ListedValue& value,
                const PartInput* input, int& sizes_named) {
  using namespace value_proto;
  info.add_bytes(kName, name);
  Writer type(info, kType);
  Writer tensor(type, kTensorType);
  tensor.add_integer(kElementType, static_cast<int>(value.type));
  if (input == nullptr) return;
  Writer shape(tensor, kShape);
  const bool is_stated = value.shape && value.shape->size() == input->probed[0].size();
  for (size_t axis = 0; axis < input->probed[0].size(); ++axis) {
    Writer size(shape, kSizes);
    if (is_stated && (*value.shape)[axis] >= 0) {
      size.add_integer(kNumber, (*value.shape)[axis]);
      continue;
    }
    const std::string own = is_stated ? value.symbols[axis] : "";
    const bool is_plain = !own.empty() && own.find_first_of("+?= ") == std::string::npos;
    size.add_bytes(kSymbol, is_plain ? own : fmt::format("hone_size_{}", sizes_named++));
  }
}

void write_graph(Writer graph, const Listing& listing, const Part& part) {
  graph.add_bytes(graph_proto::kName, "part");
  std::set<std::string> constants;
  for (const size_t place : part.nodes) {
    write_node({graph, graph_proto::kNodes}, listing.nodes[place]);
    for (const std::string& name : listing.nodes[place].inputs) {
      if (!name.empty() && listing.values.at(name).bytes && constants.insert(name).second)
        write_tensor({graph, graph_proto::kInitializers}, name, listing.values.at(name));
    }
  }
  int sizes_named = 0;
  for (const PartInput& input : part.inputs)
    write_port({graph, graph_proto::kInputs}, input.name, listing.values.at(input.name), &input,
               sizes_named);
  for (const std::string& name : part.outputs)
    write_port({graph, graph_proto::kOutputs}, name, listing.values.at(name), nullptr, sizes_named);
}

}  // namespace

std::string onnx_bytes(const Listing& listing, const Part& part) {
  std::string bytes;
  Writer model(bytes);
  model.add_integer(model_proto::kIrVersion, std::max(kLeastIrVersion, listing.ir_version));
  std::set<std::string> domains = {""};
  for (const size_t place : part.nodes) domains.insert(listing.nodes[place].domain);
  for (const std::string& domain : domains) {
    Writer opset(model, model_proto::kOpsets);
    opset.add_bytes(opset_proto::kDomain, domain);
    opset.add_integer(opset_proto::kVersion,
                      listing.opsets.contains(domain) ? listing.opsets.at(domain) : 1);
  }
  write_graph({model, model_proto::kGraph}, listing, part);
  return bytes;
}

}  // namespace hone::provider
