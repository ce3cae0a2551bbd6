#include "client/import/onnx/inference.h"

#include <onnx/defs/schema.h>
#include <onnx/shape_inference/implementation.h>

#include <deque>
#include <map>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "client/import/onnx/stored_tensor.h"
#include "client/import/onnx/windows.h"

namespace hone::graph {
namespace {

using onnx::TensorProto;

// A node for the library, with the inputs' types and the numbers of those that are known.
class Question {
 public:
  Question(const Node& node, std::string op) : opset_(node.opset) {
    proto_.set_op_type(std::move(op));
    *proto_.mutable_output() = node.proto->output();
    // A stand-in answers for the first output alone.
    if (proto_.op_type() != node.op && proto_.output_size() > 1)
      proto_.mutable_output()->DeleteSubrange(1, proto_.output_size() - 1);
    *proto_.mutable_attribute() = node.proto->attribute();
  }

  void add(const Value* input) {
    const std::string& name = *proto_.add_input() =
        input != nullptr ? std::to_string(proto_.input_size()) : "";
    if (input == nullptr) return;
    if (!input->shape) reject("the shape of its input '{}' is not known", printable(input->name));
    onnx::TypeProto::Tensor& type =
        *(types_[name] = &owned_types_.emplace_back())->mutable_tensor_type();
    type.set_elem_type(input->type);
    type.mutable_shape();
    for (const int64_t size : *input->shape) type.mutable_shape()->add_dim()->set_dim_value(size);
    if (!input->numbers) return;
    TensorProto& tensor = owned_data_.emplace_back();
    tensor.set_data_type(input->type);
    tensor.mutable_dims()->Add(input->shape->begin(), input->shape->end());
    for (const double number : *input->numbers) {
      if (input->type == TensorProto::INT64) tensor.add_int64_data(to_integer(number));
      if (input->type == TensorProto::INT32)
        tensor.add_int32_data(static_cast<int32_t>(to_integer(number)));
      if (input->type == TensorProto::FLOAT) tensor.add_float_data(static_cast<float>(number));
      if (input->type == TensorProto::DOUBLE) tensor.add_double_data(number);
    }
    data_[name] = &tensor;
  }

  void add(int type, const Values& list) {
    const Value value{.type = type, .shape = Shape{std::ssize(list)}, .numbers = list};
    add(&value);
  }

  void set(const std::string& key, const Shape& list) {
    onnx::AttributeProto& attribute = *proto_.add_attribute();
    attribute.set_name(key);
    attribute.set_type(onnx::AttributeProto::INTS);
    attribute.mutable_ints()->Add(list.begin(), list.end());
  }

  void answer(const Node& node) {
    // Some rules go by how many inputs there are, and would count those that are left out.
    while (proto_.input_size() > 0 && proto_.input().rbegin()->empty())
      proto_.mutable_input()->RemoveLast();
    const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(proto_.op_type(), opset_);
    if (schema == nullptr || !schema->has_type_and_shape_inference_function())
      reject("Hone has no rule for its output's shape");
    auto& attributes = *proto_.mutable_attribute();
    attributes.erase(std::remove_if(attributes.begin(), attributes.end(),
                                    [&](const auto& each) {
                                      return !schema->attributes().contains(each.name());
                                    }),
                     attributes.end());
    onnx::shape_inference::InferenceContextImpl context(proto_, types_, data_, {});
    try {
      schema->Verify(proto_);
      schema->GetTypeAndShapeInferenceFunction()(context);
    } catch (const std::exception& error) {
      reject("{}", printable(error.what(), 200));
    }
    try {
      schema->CheckInputOutputType(context);  // This fills in the types that the rule left open.
    } catch (const std::exception&) {
      // A later opset may allow more types.
    }
    for (size_t i = 0; i < context.getNumOutputs(); ++i) {
      if (node.outputs[i] != nullptr)
        take(context.getOutputType(i)->tensor_type(), *node.outputs[i]);
    }
    if (!node.output().shape) reject("its output's shape depends on the data");
  }

 private:
  static void take(const onnx::TypeProto::Tensor& type, Value& value) {
    value.type = type.elem_type();
    Shape shape;
    for (const auto& size : type.shape().dim())
      shape.push_back(size.has_dim_value() ? size.dim_value() : -1);
    if (type.has_shape()) value.shape = plausible(shape);
  }

  onnx::NodeProto proto_;
  int opset_;
  std::deque<onnx::TypeProto> owned_types_;
  std::deque<TensorProto> owned_data_;
  std::unordered_map<std::string, onnx::TypeProto*> types_;
  std::unordered_map<std::string, const TensorProto*> data_;
};

void add_resize_inputs(const Node& node, const Shape& axes, Question& question) {
  const Shape& shape = node.shaped(0).shape.value();
  question.add(nullptr);
  if (node.input(3) == nullptr)
    return question.add(TensorProto::FLOAT,
                        for_all_axes(node, node.shaped(2), axes, Values(shape.size(), 1), 1));
  question.add(nullptr);
  question.add(TensorProto::INT64,
               for_all_axes(node, node.shaped(3), axes, {shape.begin(), shape.end()}, 1));
}

// All but the last part are of one size.
Values even_split(const Node& node) {
  const Value& input = node.shaped(0);
  const int64_t size = input.shape.value()[axis_among(node.integer("axis", 0), input.rank())];
  const int64_t part = ceil_div(size, std::ssize(node.outputs));
  Values parts(node.outputs.size(), static_cast<double>(part));
  parts.back() = static_cast<double>(size - part * (std::ssize(parts) - 1));
  return parts;
}

// The inputs after the first, as opset 17 had them.
void add_later_inputs(const Node& node, Question& question) {
  if (node.op.starts_with("Reduce") && node.op != "ReduceSum" && node.opset >= 18) {
    const Shape axes = node.integers("axes", 1).value_or(Shape{});
    if (!axes.empty()) question.set("axes", axes);
  } else if (node.op == "Split" && node.attribute("num_outputs") != nullptr) {
    question.add(TensorProto::INT64, even_split(node));
  } else if (node.op == "Pad" && node.input(3) != nullptr) {
    question.add(TensorProto::INT64,
                 for_all_axes(node, node.shaped(1), node.integers("axes", 3).value(),
                              Values(2 * node.shaped(0).rank()), 2));
  } else if (const std::optional<Shape> axes = node.integers("axes"); axes && node.op == "Resize") {
    add_resize_inputs(node, *axes, question);
  } else {
    const size_t count =
        node.op == "Pad" ? std::min<size_t>(node.inputs.size(), 3) : node.inputs.size();
    for (size_t i = 1; i < count; ++i) question.add(node.inputs[i]);
  }
}

// Some of the library's rules crash on a malformed node.
void check_safe(const Node& node) {
  if (node.op == "STFT" || node.op == "MaxUnpool")
    reject("Hone has no rule for its output's shape");
  if (node.op == "GatherND") {
    const int64_t batch = node.integer("batch_dims", 0);
    if (batch < 0 || batch >= std::min(node.shaped(0).rank(), node.shaped(1).rank()))
      reject("its batch_dims is {}", batch);
  }
  if (node.op == "Resize" && node.text("keep_aspect_ratio_policy", "stretch") != "stretch")
    reject("Hone has no rule for keep_aspect_ratio_policy");
  if (node.op.ends_with("Space") || node.op.ends_with("Depth")) {
    const int64_t block = node.integer("blocksize", 0);
    if (block < 1 || block > INT32_MAX) reject("its blocksize is {}", block);
  }
  if (const std::optional<Shape> order = node.integers("perm");
      order && std::ssize(*order) != node.shaped(0).rank())
    reject("its perm does not fit its input");
}

// An operator that the library has no sound rule for, but whose output has the shape that one of
// its own gives.
struct Likeness {
  std::string op;
  std::vector<size_t> inputs;
};

const Likeness* likeness_of(const Node& node) {
  static const Likeness same = {"Identity", {0}};
  static const std::map<std::string, Likeness> likenesses = {
      {"Gelu", same},
      {"GreaterOrEqual", {"Greater", {0, 1}}},
      {"GroupNormalization", same},
      {"LayerNormalization", same},
      {"LessOrEqual", {"Less", {0, 1}}},
      {"MeanVarianceNormalization", same},
      {"Mish", same},
      {"RMSNormalization", same},
      {"RotaryEmbedding", same},
      {"Swish", same},
      {"com.microsoft.BiasGelu", same},
      {"com.microsoft.FastGelu", same},
      {"com.microsoft.Gelu", same},
      {"com.microsoft.QLinearAdd", {"Add", {0, 3}}},
      {"com.microsoft.QLinearLeakyRelu", same},
      {"com.microsoft.QLinearMul", {"Mul", {0, 3}}},
      {"com.microsoft.QLinearSigmoid", same},
      {"com.microsoft.QLinearSoftmax", same},
      {"com.microsoft.QuickGelu", same},
      {"com.microsoft.SkipLayerNormalization", same}};
  static const Likeness global_pool = {"GlobalAveragePool", {0}};
  if (node.op == "com.microsoft.QLinearGlobalAveragePool" && node.integer("channels_last", 0) == 0)
    return &global_pool;
  return likenesses.contains(node.op) ? &likenesses.at(node.op) : nullptr;
}

}  // namespace

void infer_outputs(const Node& node) {
  if (has_window(node)) return infer_window_outputs(node);
  if (node.op.starts_with("Reduce") && node.integer("noop_with_empty_axes", 0) != 0 &&
      node.integers("axes", 1).value_or(Shape{}).empty()) {
    node.outputs[0]->type = node.shaped(0).type;
    node.outputs[0]->shape = node.shaped(0).shape;
    return;
  }
  const Likeness* like = likeness_of(node);
  const bool joins_quantised = node.op == "com.microsoft.QLinearConcat";
  Question question(node, like != nullptr ? like->op : joins_quantised ? "Concat" : node.op);
  if (like != nullptr) {
    for (const size_t input : like->inputs) question.add(&node.shaped(input));
  } else if (joins_quantised) {
    for (size_t input = 2; input < node.inputs.size(); input += 3)
      question.add(&node.shaped(input));
  } else {
    check_safe(node);
    if (!node.inputs.empty()) question.add(&node.shaped(0));
    add_later_inputs(node, question);
  }
  question.answer(node);
  // Since opset 19, it has the type of its scale.
  if (node.op == "DequantizeLinear") node.outputs[0]->type = node.shaped(1).type;
  if (const int64_t type = node.integer("output_dtype", 0); type != 0)
    node.outputs[0]->type = static_cast<int>(type);
}

}  // namespace hone::graph
