#include "client/libhone/provider/listing.h"

#include "client/import/onnx/fields.h"
#include "client/import/onnx/stored_tensor.h"

namespace hone::provider {
namespace {

ListedValue constant_of(Ort::ConstValue tensor) {
  const Ort::TensorTypeAndShapeInfo info = tensor.GetTensorTypeAndShapeInfo();
  ListedValue value{graph::type_numbered(info.GetElementType()), info.GetShape()};
  value.symbols.resize(info.GetDimensionsCount());
  if (value.type != graph::Type::string)
    value.bytes.emplace(static_cast<const char*>(tensor.GetTensorRawData()),
                        tensor.GetTensorSizeInBytes());
  return value;
}

ListedValue listed_value(Ort::ConstValueInfo given, bool tells_scalars) {
  if (given.IsConstantInitializer()) {
    Ort::ConstValue tensor;
    Ort::ThrowOnError(given.GetInitializer(tensor));
    if (tensor != nullptr && tensor.IsTensor()) return constant_of(tensor);
  }
  const Ort::ConstTypeInfo type = given.TypeInfo();
  if (type == nullptr || type.GetONNXType() != ONNX_TYPE_TENSOR) return {};
  const Ort::ConstTensorTypeAndShapeInfo info = type.GetTensorTypeAndShapeInfo();
  ListedValue value{graph::type_numbered(info.GetElementType())};
  if (info.GetDimensionsCount() == 0 && !(tells_scalars && info.HasShape())) return value;
  value.shape = info.GetShape();
  for (const char* symbol : info.GetSymbolicDimensions())
    value.symbols.emplace_back(symbol != nullptr ? symbol : "");
  return value;
}

template <class T>
std::vector<T> items_of(Ort::ConstOpAttr attribute, bool is_one) {
  std::vector<T> items(is_one ? 1 : 0);
  Ort::ThrowOnError(is_one ? attribute.GetValue(items[0]) : attribute.GetValueArray(items));
  return items;
}

ListedAttribute listed_attribute(Ort::ConstOpAttr given, std::vector<Ort::Value>& tensors) {
  using namespace onnx_file::attribute_proto;
  const OrtOpAttrType type = given.GetType();
  ListedAttribute attribute;
  if (type == ORT_OP_ATTR_INT || type == ORT_OP_ATTR_INTS) {
    attribute.kind = type == ORT_OP_ATTR_INT ? kOneInteger : kManyIntegers;
    attribute.value.integers = items_of<int64_t>(given, type == ORT_OP_ATTR_INT);
  } else if (type == ORT_OP_ATTR_FLOAT || type == ORT_OP_ATTR_FLOATS) {
    attribute.kind = type == ORT_OP_ATTR_FLOAT ? kOneFloat : kManyFloats;
    for (const float real : items_of<float>(given, type == ORT_OP_ATTR_FLOAT))
      attribute.value.reals.push_back(real);
  } else if (type == ORT_OP_ATTR_STRING || type == ORT_OP_ATTR_STRINGS) {
    attribute.kind = type == ORT_OP_ATTR_STRING ? kOneText : kManyTexts;
    attribute.value.texts = items_of<std::string>(given, type == ORT_OP_ATTR_STRING);
  } else if (type == ORT_OP_ATTR_TENSOR) {
    attribute.kind = kOneTensor;
    Ort::ThrowOnError(given.GetTensorAttributeAsOrtValue(tensors.emplace_back()));
    attribute.tensor = constant_of(tensors.back().GetConst());
    attribute.value.tensor = attribute.tensor.tensor();
  }
  return attribute;
}

}  // namespace

graph::StoredTensor ListedValue::tensor() const {
  return onnx_file::raw_tensor(type, shape.value_or(Shape()), bytes.value_or(""));
}

Listing::Listing(Ort::ConstGraph graph, bool tells_scalars) : ir_version(graph.GetOnnxIRVersion()) {
  for (const auto& [domain, version] : graph.GetOperatorSets()) opsets[domain] = version;
  const auto names_of = [&](const std::vector<Ort::ConstValueInfo>& some) {
    std::vector<std::string> names;
    for (const Ort::ConstValueInfo& value : some) {
      const std::string& name = names.emplace_back(value == nullptr ? "" : value.GetName());
      if (!name.empty() && !values.contains(name))
        values[name] = listed_value(value, tells_scalars);
    }
    return names;
  };
  for (const Ort::ConstNode& given : graph.GetNodes()) {
    ListedNode& node = nodes.emplace_back(
        ListedNode{given, given.GetName(), given.GetOperatorType(), given.GetDomain(),
                   names_of(given.GetInputs()), names_of(given.GetOutputs()),
                   names_of(given.GetImplicitInputs()), !given.GetSubgraphs().empty()});
    for (const Ort::ConstOpAttr& attribute : given.GetAttributes())
      node.attributes[attribute.GetName()] = listed_attribute(attribute, tensors);
  }
  outputs = names_of(graph.GetOutputs());
}

}  // namespace hone::provider
